# yaml-language-server: $schema=protocol.schema.json
description: Is linear attention gradient descent, and which step size keeps it stable?
system: {name: lds, training_systems: 1, training_trajectories: 1, test_trajectories: 2}
context: 128
horizon: 1
noise: [0]
metrics: [context_residual, nrmse]
fixed_budgets: [128]
methods:
  # Descent on the operator, and attention on the predictions. Nothing is trained.
  - {name: gd_dmd, label: operator_squared}
  - name: recurrence
    label: attention_squared
    centre: false
    jitter: 0
    steps: 0
    seeds: 2
    compare_with: operator_squared
  - {name: gd_dmd, label: operator_unsquared, rule: unsquared}
  - dmd
