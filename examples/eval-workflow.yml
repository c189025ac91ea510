# Copy this to .github/workflows/ in an agent's repository.
#
# It runs the base branch's cases, hooks, tools and endpoints. Only the Markdown instructions come
# from the pull request. Do not add a step that checks it out: this workflow has your secrets.
name: Evals
on: pull_request_target
permissions:
  contents: read
  pull-requests: write
jobs:
  evals:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Tools run in the local sandbox, which needs bubblewrap and user namespaces.
      - run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # Name the repository that you have Gitagent in, at a commit that you trust.
      - uses: open-gitagent/gitagent@v3.0.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          mode: eval-diff
          max-budget-usd: 5
