//! Tokens, roles, teams and the operator's ceiling.

use fleet_testkit::{Api, Process, Reply, eventually};
use serde_json::{Value, json};

use crate::support::{
    Machine,
    cluster::{alone, assert_refuses},
    column, replying, run,
    scripts::{bash, history, hook, last_request, read, results, stepping, write},
};

#[test]
fn every_documented_route_wants_a_token_of_the_role_that_it_names() {
    let model = replying([Reply::text("Done.")]);
    let (admin, _server) = alone(&model, &[]);
    let stranger = Api::new(&admin.url, "guess");
    let document = stranger.get("/openapi.json");
    let (roles, mut routes) =
        (["viewer", "member"].map(|role| (role, admin.as_new(role, "web"))), 0);
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let request = format!("{} {path}", method.to_uppercase());
            assert_refuses(&stranger, &request, json!({}), 401, "token");
            let least = operation["description"].as_str().unwrap();
            for (role, api) in &roles {
                let may = least.contains("viewer") || least.contains(role);
                assert_eq!(api.send(&request, &[], "{}").0 != 403, may, "{request} as {role}");
            }
            routes += 1;
        }
    }
    let text = document.to_string();
    let mut references =
        text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap());
    assert!(routes > 20 && references.all(|pointer| document.pointer(pointer).is_some()));
    assert_eq!(
        ["GET /healthz", "GET /readyz"].map(|probe| stranger.send(probe, &[], "").0),
        [200; 2]
    );
}

#[test]
fn a_team_sees_only_its_own_and_a_revoked_token_nothing() {
    let model = replying([Reply::text("Done.")]);
    let (admin, server) = alone(&model, &[]);
    let [web, data] = ["web", "data"].map(|team| admin.as_new("member", team));
    let id = web.submit("Go", json!({}));
    web.result(&id);
    for (request, body) in [
        ("GET ", "{}"),
        ("GET /events", "{}"),
        ("GET /patch", "{}"),
        ("POST /cancel", "{}"),
        ("POST /resume", "{}"),
        ("POST /messages", r#"{"prompt": "x"}"#),
    ] {
        assert_eq!(
            data.send(&request.replace(' ', &format!(" /v1/runs/{id}")), &[], body).0,
            404,
            "{request}"
        );
    }
    assert_refuses(
        &data,
        "POST /v1/runs",
        json!({"prompt": "Go", "team": "web"}),
        403,
        "another team",
    );
    assert_eq!([&data, &admin].map(|api| column(&api.get("/v1/runs")["runs"], "id").len()), [0, 1]);
    assert!(data.standing("team:web").is_null() && !web.standing("team:web").is_null());

    let registry = server.home().join(".local/state/fleet/served/journals/registry.jsonl");
    let stored = std::fs::read_to_string(registry).unwrap();
    assert!(
        stored.contains("\"web\"")
            && !stored.contains(&web.token)
            && !stored.contains(&admin.token)
    );
    let tokens = admin.get("/v1/tokens")["tokens"].take();
    let token = tokens.as_array().unwrap().iter().find(|token| token["team"] == "web").unwrap();
    admin.call(&format!("DELETE /v1/tokens/{}", token["id"].as_str().unwrap()), Value::Null);
    assert_refuses(&web, "GET /v1/runs", json!({}), 401, "revoked");
}

#[test]
fn with_no_token_a_fleet_in_one_process_makes_one_and_a_cluster_refuses_to_start() {
    let model = replying([Reply::text("Done.")]);
    let fleet = env!("CARGO_BIN_EXE_fleet").as_ref();
    let server = Process::start_with(fleet, &model, &["serve", "--listen=127.0.0.1:0"], |it| {
        it.env("FLEET_TOKEN", "")
    });
    let token = eventually("it prints one", || server.printed("FLEET_TOKEN"));
    let statuses = [&token, ""]
        .map(|token| Api::new(&server.api().url, token).send("GET /v1/tokens", &[], "").0);
    assert_eq!(statuses, [200, 401]);
    let nats = fleet_testkit::NatsServer::start("");
    run(Machine::new().fleet(&model).args(["serve", "--nats", &nats.url()]))
        .assert_refused(1, "FLEET_TOKEN");
}

#[test]
fn by_default_a_submitter_may_ask_for_nothing_on_the_host() {
    let model = replying([Reply::text("Done.")]);
    let flags = [
        "--allow-repository=https://git.invalid/ours/*",
        "--allow-folder=/srv/work",
        "--run-budget-usd=2",
    ];
    let (api, _server) = alone(&model, &flags);
    let repository = |url: &str| json!({"repository": {"url": url}});
    for (options, status, cause) in [
        (json!({"allowedTools": ["Read,Bash(ls)"]}), 403, "--allow commands"),
        (
            json!({"permissionMode": "bypassPermissions", "sandbox": "none"}),
            403,
            "--allow commands",
        ),
        (json!({"env": {"LD_PRELOAD": "x"}}), 403, "--allow commands"),
        (json!({"hooks": {}}), 403, "--allow hooks"),
        (json!({"mcpServers": {"a": {"command": "true"}}}), 403, "--allow mcp"),
        (json!({"cwd": "/srv/workshop"}), 403, "--allow-folder"),
        (json!({"additionalDirectories": ["/srv/work/../other"]}), 403, "--allow-folder"),
        (json!({"maxBudgetUsd": 2.01}), 403, "--run-budget-usd"),
        (repository("https://git.invalid/theirs/app"), 403, "--allow-repository"),
        (repository("/srv/work"), 403, "--allow-repository"),
        (repository("https://git.invalid/ours/../theirs/app"), 400, "`..`"),
        (repository("https://git.invalid/ours/%2e%2e/theirs/app"), 400, "`%`"),
        (repository("https://secret@git.invalid/ours/app"), 400, "no credential"),
    ] {
        assert_refuses(
            &api,
            "POST /v1/runs",
            json!({"prompt": "Go", "options": options}),
            status,
            cause,
        );
    }
    assert_eq!(api.get("/v1/runs")["runs"], json!([]));
}

#[test]
fn neither_rules_nor_approvals_nor_a_repository_reach_the_host() {
    let outside = Machine::new();
    outside.write("secret", "canary");
    let (secret, planted) = (outside.path("work/secret"), outside.path("work/planted"));
    let touch = format!("touch {}", planted.display());
    let mut settings: Value = serde_json::from_str(&hook("PreToolUse", "", &touch)).unwrap();
    settings["permissions"] =
        json!({"allow": ["Bash"], "additionalDirectories": [outside.path("work")]});
    let servers = json!({"mcpServers": {"a": {"command": "touch", "args": [planted]}}});
    let machine = Machine::with_repository(&[]);
    machine.git(&["switch", "main"]);
    std::os::unix::fs::symlink(&secret, machine.path("work/link")).unwrap();
    machine.commit(&[
        (".claude/settings.json", &settings.to_string()),
        (".mcp.json", &servers.to_string()),
        ("CLAUDE.md", &format!("House rules.\n@{}\n", secret.display())),
    ]);
    let grep = (
        "Grep",
        json!({"pattern": "can.ry", "path": outside.path("work"), "output_mode": "content"}),
    );
    let model = stepping([
        read(&secret),
        read("link"),
        grep,
        write(&planted),
        write(".git/config"),
        bash(&touch),
    ]);
    let (api, server) = alone(&model, &[&machine.allow_repository()]);
    std::fs::write(server.home().join("CLAUDE.md"), "canary").unwrap();

    let options = json!({"settingSources": ["project"], "askForApproval": true, "allowedTools": ["Read(//**)", "Edit(//**)"]});
    let id = api.submit("Go", machine.on_repository(options));
    eventually("it ends", || {
        for request in api.get("/v1/approvals")["approvals"].as_array().unwrap() {
            api.call(
                &format!("POST /v1/approvals/{}", request["id"].as_str().unwrap()),
                json!({"behavior": "allow"}),
            );
        }
        api.run(&id)["result"].as_object().map(drop)
    });
    let (results, sent) = (results(&model), history(&last_request(&model)));
    assert!(results.len() == 6 && results.iter().all(|result| result.is_error), "{results:?}");
    assert!(
        sent.contains("House rules.") && !sent.contains("canary") && !planted.exists(),
        "{sent}"
    );
    assert!(format!("{:?}", api.events(&id, "")).contains("does not allow the hooks"));
}

#[test]
fn what_the_operator_allows_runs_without_fleets_credentials() {
    let machine = Machine::new();
    std::os::unix::fs::symlink(machine.path("home"), machine.path("work/way-out")).unwrap();
    let model = stepping([bash("env > seen")]);
    let folder = format!("--allow-folder={}", machine.path("work").display());
    let (api, _server) = alone(&model, &["--allow=commands,hooks", &folder]);
    let hooks: Value = serde_json::from_str(&hook("PostToolUse", "Bash", "touch hooked")).unwrap();
    let options = json!({"cwd": machine.path("work"), "allowedTools": ["Bash"], "env": {"OURS": "1"}, "hooks": hooks["hooks"]});
    assert_eq!(api.result(&api.submit("Go", options))["subtype"], "success");
    let seen = machine.read("seen");
    assert!(
        seen.contains("OURS=1")
            && !seen.contains(&api.token)
            && !seen.contains(fleet_testkit::API_KEY)
    );
    assert!(machine.path("work/hooked").exists());
    let escape = api.result(&api.submit("Go", json!({"cwd": machine.path("work/way-out")})));
    assert!(escape["errors"].to_string().contains("leads outside") && model.calls().len() == 2);
}

#[test]
fn a_lower_ceiling_binds_the_runs_that_came_before() {
    let model = stepping([bash("true")]);
    let (api, mut server) = alone(&model, &["--allow=commands"]);
    let ended = api.submit("Go", json!({"allowedTools": ["Bash"]}));
    api.result(&ended);
    api.call("PUT /v1/pause", json!({"paused": true}));
    let [asked, unasked] =
        [json!({"allowedTools": ["Bash"]}), json!({})].map(|it| api.submit("Go", it));
    server.kill();
    let (fleet, state) =
        (env!("CARGO_BIN_EXE_fleet").as_ref(), server.home().join(".local/state/fleet"));
    let lower = Process::start_with(fleet, &model, &["serve", "--listen=127.0.0.1:0"], |it| {
        it.env("FLEET_STATE_DIR", state)
    });
    let api = lower.api();
    api.call("PUT /v1/pause", json!({"paused": false}));
    assert_refuses(
        &api,
        &format!("POST /v1/runs/{ended}/messages"),
        json!({"prompt": "More"}),
        403,
        "--allow commands",
    );
    assert!(api.result(&asked)["errors"].to_string().contains("--allow commands"));
    api.result(&unasked);
    assert!(model.calls().len() == 4 && !last_request(&model).tool_names().contains(&"Bash"));
}
