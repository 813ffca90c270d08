# The analog TOIB link against latents that go out as QAM or PSK points, on CIFAR-10 over Rayleigh fading.
extends: toib_2user_rayleigh
vars: {dataset: cifar10}

blocks: {cross_accuracy: null}

seeds: [0, 1, 2]
cases:
  analog: {}
  QPSK: {mod: {type: qam, order: 4}}
  16-QAM: {mod: {type: qam, order: 16}}
  64-QAM: {mod: {type: qam, order: 64}}
  BPSK: {mod: {type: psk, order: 2}}
  8-PSK: {mod: {type: psk, order: 8}}
  16-PSK: {mod: {type: psk, order: 16}}
