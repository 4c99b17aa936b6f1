# yaml-language-server: $schema=protocol.schema.json
description: How long does an equation that was identified from noisy data forecast Lorenz63?
seed: 0
system: {name: lorenz63, validation: none}
context: 512
horizon: 2000
noise: [0, 0.001, 0.01, 0.05]
noise_on: training
metrics:
  - vpt
  - error_curve
  - coefficient_error
  - support_f1
  - parameter_error
  - wasserstein
  - spectrum_distance
methods:
  # The published study, with the options that it froze.
  - name: sindy_strong
    derivative: {by_noise: {0: central, default: savgol}}
    degree: {by_noise: {0.01: 2, default: 3}}
    compare_with: persistence
  - {name: sindy_weak, compare_with: sindy_strong}
  - {name: sindy_weak_weighted, compare_with: sindy_weak}
  - {name: integral_matching, compare_with: sindy_weak}

  # Maximum likelihood, from the same information as sindy_weak.
  - {name: sindy_ml, compare_with: sindy_weak}

  # The equation before any fit: every coefficient is zero.
  - persistence
