# GitHub's own runners, which older releases of actionlint do not know.
self-hosted-runner:
  labels: [macos-15-intel, windows-11-arm]
