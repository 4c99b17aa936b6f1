# yaml-language-server: $schema=protocol.schema.json
description: Does more test-time computation improve forecasts of unseen linear systems?
seed: 0
system: lds
context: 128
horizon: 128
horizons: [1, 16, 64]
noise: [0, 0.01, 0.05]
metrics: [nrmse_centered, nrmse, context_residual, spectral_error]
seeds: 3
budgets: [0, 1, 2, 4, 8, 16, 32, 64, 128]
fixed_budgets: [128]
methods:
  # The published study.
  - persistence
  - {name: dmd, label: dmd_pinv, solver: pinv}
  - name: ridge_dmd
    select: {penalty: [1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1, 1e2]}
    selector: {failures: first}
  - total_dmd
  - {name: gd_dmd, rule: squared}
  - name: recurrence
    label: recurrence_squared
    rule: squared
    checkpoints: &checkpoints {metric: nrmse, horizon: 1, budget: 128, noise: 0}
    compare_with: gd_dmd_centred
  - name: recurrence
    label: recurrence_unsquared
    rule: unsquared
    checkpoints: *checkpoints
    compare_with: gd_dmd_centred_unsquared

  # Controls. The centred two are the recurrences before training, without their jitter.
  - context_mean
  - dmd
  - {name: gd_dmd, label: gd_dmd_unsquared, rule: unsquared}
  - {name: gd_dmd, label: gd_dmd_centred, centre: true}
  - {name: gd_dmd, label: gd_dmd_centred_unsquared, centre: true, rule: unsquared}

  # Our recurrence, and the same with the weights that its training starts from.
  - name: whitening_recurrence
    label: recurrence_whitening
    compare_with: [recurrence_whitening_untrained, hankel_dmd]
  - {name: whitening_recurrence, label: recurrence_whitening_untrained, steps: 0}

  # Methods that are made for noise.
  - {name: total_dmd, label: total_dmd_ranked, select: {rank: [5, 6, 7, 9]}}
  - {name: fb_dmd, select: {rank: [4, 5, 6, 8]}}
  - {name: edmd, select: {rank: [4, 6, 8], penalty: [1e-8, 1e-4, 1e-2]}}
  - {name: hankel_dmd, select: {delays: [8, 16, 32], rank: [null, 6]}}
  - {name: optimized_dmd, select: {rank: [4, 6, 8]}}
  - {name: prior_dmd, compare_with: optimized_dmd}
