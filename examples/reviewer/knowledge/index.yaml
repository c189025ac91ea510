entries:
  - path: checklist.md
    always_load: true
