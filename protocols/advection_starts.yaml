# yaml-language-server: $schema=protocol.schema.json
description: From which random starts does a better fit give a worse forecast?
seed: 0
system: advection_diffusion
context: 32
horizon: 128
horizons: [128]
noise: [0, 0.01, 0.05]
metrics: [nrmse, context_residual]
seeds: 30
budgets: [0, 1, 2, 4, 8, 16, 32, 64, 128]
fixed_budgets: [128]
selector: {per: [seed]}
methods:
  - {name: fourier_adapter, label: fourier_identity, start: identity}
  - {name: fourier_adapter, label: fourier_random, start: random}
  - {name: fourier_adapter, label: fourier_normal, start: normal}
