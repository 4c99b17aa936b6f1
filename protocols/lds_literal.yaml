# yaml-language-server: $schema=protocol.schema.json
description: Is the squared rule usable and the unsquared one not, with the article read literally?
seed: 0
system: lds
context: 128
horizon: 128
noise: [0]
metrics: [nrmse, nrmse_centered]
seeds: 3
budgets: [8, 35, 128]
fixed_budgets: [128]
methods:
  # No window is centred, and checkpoints go by the next-step error with the loops of training.
  - &literal
    name: recurrence
    label: literal_squared
    centre: false
    checkpoints: {metric: mse, horizon: 1}
    compare_with: gd_dmd
  - {<<: *literal, label: literal_unsquared, rule: unsquared, compare_with: gd_dmd_unsquared}

  # The article does not say where training starts.
  - {<<: *literal, label: random_squared, start: random, compare_with: random_untrained}
  - {<<: *literal, label: random_unsquared, start: random, rule: unsquared, compare_with: random_untrained_unsquared}

  # Controls.
  - persistence
  - context_mean
  - gd_dmd
  - {name: gd_dmd, label: gd_dmd_unsquared, rule: unsquared}
  - &untrained {name: recurrence, label: random_untrained, centre: false, start: random, steps: 0}
  - {<<: *untrained, label: random_untrained_unsquared, rule: unsquared}
