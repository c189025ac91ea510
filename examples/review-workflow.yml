# Copy this to .github/workflows/, and examples/reviewer to agents/reviewer.
#
# It runs the base branch's agent on the base branch's files. The pull request comes in only as the
# text of its diff, so none of its code runs. Do not add a step that checks it out: this workflow
# has your secrets.
name: Review
on: pull_request_target
permissions:
  contents: read
  pull-requests: write
jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: gh pr diff "$NUMBER" >"$RUNNER_TEMP/pr.diff"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
      - id: review
        # Name the repository that you have Gitagent in, at a commit that you trust.
        uses: open-gitagent/gitagent@v3.0.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          agent: agents/reviewer
          prompt: Review this pull request. The files around you are as they were before it.
          input-file: ${{ runner.temp }}/pr.diff
          permission-mode: plan
          allowed-tools: read,grep,glob
          max-budget-usd: 1
      - run: gh pr comment "$NUMBER" --body-file "$REVIEW"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          REVIEW: ${{ steps.review.outputs.result-file }}
