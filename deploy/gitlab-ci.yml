# Add to .gitlab-ci.yml. docs/gitlab.md names the four variables that it needs.
fleet-review:
  image: rust:1.95
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
  # Two runs on one merge request could post the same comment.
  resource_group: fleet-$CI_MERGE_REQUEST_IID
  interruptible: true
  timeout: 1h
  variables:
    GIT_STRATEGY: none # Fleet fetches the change itself
    GITLAB_URL: $CI_SERVER_URL
  cache:
    key: fleet-$FLEET_REVISION
    paths: [.fleet-install]
    when: always
  script:
    # Build scripts have no use for the credentials.
    - >-
      test -x .fleet-install/bin/fleet || env -u GITLAB_TOKEN -u ANTHROPIC_API_KEY
      cargo install --locked --root .fleet-install --git "$FLEET_SOURCE" --rev "$FLEET_REVISION" fleet-cli
    - >-
      .fleet-install/bin/fleet review "$CI_MERGE_REQUEST_PROJECT_URL/-/merge_requests/$CI_MERGE_REQUEST_IID"
      --post --max-budget-usd 5
