# yaml-language-server: $schema=protocol.schema.json
description: Which method forecasts longest across the chaotic flows of dysts?
seed: 0
system: dysts  # Or some of them: {name: dysts, flows: [Lorenz, Thomas]}
context: 512
horizon: 1000  # Ten periods.
noise: [0, 0.01]
noise_on: both
metrics: [vpt, scaled_rmse, error_curve, wasserstein]
methods:
  - persistence
  - context_mean
  - {name: parroting, select: {motif: [4, 16, 64]}}
  - {name: hankel_dmd, standardise: true, select: {delays: [8, 32]}}
  - name: nvar
    stride: 3
    select: {degree: [2, 3], penalty: [1e-8, 1e-4]}
    compare_with: [persistence, parroting]
  - name: sindy_weak
    window: 41
    stride: 10
    exponent: 4
    select: {degree: [2, 3]}
    compare_with: [persistence, sindy_weak_context]

  # The same regression without the training data: it is fitted to each context.
  - name: sindy_weak
    label: sindy_weak_context
    fit_on: context
    window: 41
    stride: 10
    exponent: 4
    select: {degree: [2, 3]}
