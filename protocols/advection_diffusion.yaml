# yaml-language-server: $schema=protocol.schema.json
description: What does a meta-learned start add to adaptation on a transported field?
seed: 0
system: advection_diffusion
context: 32
horizon: 128
horizons: [1, 16, 64]
noise: [0, 0.01, 0.05]
metrics: [nrmse, context_residual, speed, diffusivity]
seeds: 3
budgets: [0, 1, 2, 4, 8, 16, 32, 64, 128]
fixed_budgets: [128]
# One stopping budget for each start and seed, over all noise levels together.
selector: {per: [seed]}
methods:
  # The published study.
  - persistence
  - fourier_ls
  - {name: fourier_adapter, label: fourier_identity, start: identity}
  - {name: fourier_adapter, label: fourier_random, start: random}
  - name: fourier_adapter
    label: fourier_pretrained
    start: pretrained
    checkpoints: {metric: mse, horizon: 1}
    compare_with: [fourier_identity, fourier_ls]

  # Fits of the whole context.
  - fourier_ml
  - advection_diffusion_fit
