# The protocol of format_1.nc. That cube stands for users' old results: never write it again.
name: format_1
system:
  name: lds
  dimension: 2
  steps: 48
  training_systems: 2
  training_trajectories: 2
  validation_systems: 2
  heldout_systems: 3
  test_trajectories: 2
context: 32
horizon: 8
horizons: [1]
noise: [0, 0.05]
metrics: [nrmse, context_residual, spectral_error, vpt, error_curve]
budgets: [0, 1, 8]
methods:
  - persistence
  - {name: ridge_dmd, select: {penalty: [1e-8, 1]}, gate: {baseline: persistence}}
  - {name: gd_dmd, rule: unsquared}
  - {name: sindy_strong, fit_on: context, degree: 1}
