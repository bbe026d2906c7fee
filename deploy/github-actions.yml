# Copy to .github/workflows/fleet.yml. docs/github.md names the secret and the two variables that it needs.
name: Fleet

# This event runs the default branch's copy of this file, with secrets, for forks too.
# So never add a step that checks out or runs the pull request's code. Fleet fetches it itself, and only reads it.
on:
  pull_request_target:
    types: [opened, reopened, synchronize, ready_for_review, edited]

permissions:
  contents: read # `write` lets Fleet also resolve the threads that it marks as fixed
  pull-requests: write
  statuses: write

jobs:
  # Only an author who may push, or an App that works in the repository itself, spends the budget.
  author:
    if: >-
      !github.event.pull_request.draft && (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      may-spend: ${{ steps.ask.outputs.may-spend }}
    steps:
      - id: ask
        env:
          GH_TOKEN: ${{ github.token }}
          AUTHOR: ${{ github.event.pull_request.user.login }}
          IS_APP: >-
            ${{ github.event.pull_request.user.type == 'Bot' &&
            github.event.pull_request.head.repo.full_name == github.repository }}
        run: |
          level=app
          [[ $IS_APP == true ]] || level=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$AUTHOR/permission" --jq .permission)
          if [[ $level =~ ^(app|write|admin)$ ]]; then echo may-spend=true >>"$GITHUB_OUTPUT"; fi

  review:
    needs: author
    if: needs.author.outputs.may-spend == 'true'
    # Two runs on one pull request could post the same comment.
    concurrency:
      group: fleet-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.fleet-install
          key: fleet-${{ runner.os }}-${{ runner.arch }}-${{ vars.FLEET_REVISION }}
      - name: Build Fleet
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          SOURCE: ${{ vars.FLEET_SOURCE }}
          REVISION: ${{ vars.FLEET_REVISION }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --root ~/.fleet-install --git "$SOURCE" --rev "$REVISION" fleet-cli
      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ github.token }}
          URL: ${{ github.event.pull_request.html_url }}
        run: exec ~/.fleet-install/bin/fleet review "$URL" --post --max-budget-usd 5
