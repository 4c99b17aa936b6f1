# yaml-language-server: $schema=protocol.schema.json
description: Can a network that has never seen Lorenz emit its equation from one context?
seed: 0
system: {name: quadratic_families}
context: 128
horizon: 32
# Arms and checkpoints are chosen on Sprott-B, with each coordinate in its own variance.
selector: {metric: context_scaled_mse, statistic: mean}
time_limit: 7200
seeds: 1  # Each further seed trains twelve more networks. A verdict needs three.
methods:
  - persistence

  # What a regression gets from the same context, on the windows of the weak arms. Its gate has
  # it scored on validation too.
  - name: sindy_weak
    compare_with: persistence
    fit_on: context
    window: 33
    stride: 16
    exponent: 4
    gate: &gate {baseline: persistence, metric: summed_scaled_mse, statistic: mean}

  # Each encoder has four arms, and only the winner meets Lorenz. The strong arm with no encoder
  # and no MMD is the raw GRU.
  - name: amortized_sindy
    label: no_encoder
    compare_with: no_encoder_untrained
    select: &arms {residual: [strong, weak], mmd: [false, true]}
    gate: *gate
  - name: amortized_sindy
    label: chronos_encoder
    compare_with: [chronos_encoder_untrained, no_encoder]
    encoder: chronos
    model: amazon/chronos-bolt-small
    select: *arms
    gate: *gate
  - name: amortized_sindy
    label: panda_encoder
    compare_with: [panda_encoder_untrained, no_encoder]
    encoder: panda
    model: GilpinLab/panda
    revision: &panda 92462c82900f826b7ebbd32d81294dd16ccb8c76
    select: *arms
    gate: *gate

  # The same networks, with the weights that their training starts from.
  - {name: amortized_sindy, label: no_encoder_untrained, epochs: 0, gate: *gate}
  - name: amortized_sindy
    label: chronos_encoder_untrained
    encoder: chronos
    model: amazon/chronos-bolt-small
    epochs: 0
    gate: *gate
  - name: amortized_sindy
    label: panda_encoder_untrained
    encoder: panda
    model: GilpinLab/panda
    revision: *panda
    epochs: 0
    gate: *gate
