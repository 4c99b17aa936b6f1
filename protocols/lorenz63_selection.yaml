# yaml-language-server: $schema=protocol.schema.json
description: Choose SINDy's options on a development replicate, and freeze them for five others.
seed: 0
system: {name: lorenz63, validation: development}
context: 512
horizon: 2000
noise: [0, 0.001, 0.01, 0.05]
noise_on: training
metrics: [vpt, error_curve, coefficient_error, support_f1]
# The median error over the first two Lyapunov times, with the replicates pooled.
selector: {metric: mse, statistic: median, horizon: 219, per: [noise]}
methods:
  - name: sindy_strong
    derivative: {by_noise: {0: central, default: savgol}}
    select: {degree: [2, 3], window: [7, 11, 15, 21], threshold: [0, 0.01, 0.05, 0.1]}
    compare_with: persistence
  - name: sindy_weak
    select: &weak {degree: [2, 3], threshold: [0, 0.01, 0.05, 0.1]}
    compare_with: sindy_strong
  - {name: sindy_weak_weighted, select: *weak, compare_with: sindy_weak}
  - {name: integral_matching, compare_with: sindy_weak}
  - persistence
