# yaml-language-server: $schema=protocol.schema.json
description: Is linear attention gradient descent, and which step size keeps it stable?
system: {name: lds, training_systems: 1, training_trajectories: 1, test_trajectories: 2}
context: 128
horizon: 1
noise: [0]
metrics: [nrmse, context_residual]
seeds: 1
fixed_budgets: [1, 128]
methods:
  # Descent on the operator, and attention on the predictions. Nothing is trained.
  - {name: gd_dmd, label: operator_squared}
  - {name: gd_dmd, label: operator_unsquared, rule: unsquared}
  - &attention
    name: recurrence
    label: attention_squared
    centre: false
    jitter: 0
    steps: 0
    compare_with: operator_squared
  - {<<: *attention, label: attention_unsquared, rule: unsquared, compare_with: operator_unsquared}
  - dmd
