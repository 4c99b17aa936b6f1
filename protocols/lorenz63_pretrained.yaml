# yaml-language-server: $schema=protocol.schema.json
description: How long do pretrained models forecast Lorenz63 from one clean context?
seed: 0
# The study has 128 cases in each replicate, which takes Chronos-2 hours on a CPU.
system: {name: lorenz63, validation: none, test_cases: 16}
context: 512
horizon: 548  # Five Lyapunov times.
noise: 0
metrics: [vpt, error_curve]
time_limit: 7200
methods:
  # The track `pretrained`. The study's Chronos is amazon/chronos-t5-small, which samples each
  # step in turn and is best added on a GPU.
  - name: panda
    model: GilpinLab/panda
    revision: 92462c82900f826b7ebbd32d81294dd16ccb8c76
    compare_with: &controls [persistence, parroting]
  - {name: chronos, label: chronos_bolt_tiny, model: amazon/chronos-bolt-tiny, compare_with: *controls}
  - {name: chronos, label: chronos_bolt_small, model: amazon/chronos-bolt-small, compare_with: *controls}
  - {name: chronos, label: chronos_2, model: amazon/chronos-2, compare_with: *controls}
  - name: chronos
    label: chronos_2_multivariate
    model: amazon/chronos-2
    multivariate: true
    compare_with: *controls

  # The track `data`: the same context, and nothing else.
  - persistence
  - parroting
  - {name: sindy_weak, fit_on: context}
