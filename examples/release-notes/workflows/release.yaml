name: release
description: Draft, edit, approve and save the notes for the commits since a tag
inputs:
  - name: since
steps:
  - id: commits
    tool: cli
    inputs:
      command: git log --no-merges --format='- %s%n%b' --end-of-options ${{ inputs.since }}..HEAD
  - id: draft
    skill: write-notes
    action: Write the notes for these commits.
    depends_on: [commits]
  - id: edit
    agent: editor
    action: Check the draft against the commits.
    depends_on: [commits, draft]
  - id: save
    tool: write
    inputs:
      path: workspace/RELEASE_NOTES.md
      content: ${{ steps.edit.output }}
    depends_on: [edit]
    compliance:
      requires_approval: true
