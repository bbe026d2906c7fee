//! Three NATS servers, two servers and three workers, with a relay on every link between them.

use std::path::Path;

use fleet_testkit::{
    ADMIN_TOKEN, Api, NatsServer, Process, Relay, ScriptedModel, eventually, free_port,
};

pub(crate) const FLEET_LIMIT_USD: f64 = 500.0;

/// Less than the default, so that faults need not be long to outlast it.
pub(crate) const LEASE_SECS: u64 = 8;

pub(crate) struct Member {
    pub(crate) process: Process,
    /// One to each NATS server.
    pub(crate) links: Vec<Relay>,
}

pub(crate) struct World {
    pub(crate) servers: Vec<Member>,
    pub(crate) workers: Vec<Member>,
    pub(crate) apis: Vec<Api>,
    pub(crate) nats: Vec<NatsServer>,
    /// From one NATS server to another.
    pub(crate) routes: Vec<(usize, usize, Relay)>,
}

impl World {
    pub(crate) fn start(fleet: &Path, model: &ScriptedModel, is_soak: bool) -> Self {
        let ports = [(); 3].map(|()| free_port());
        let pairs = (0..3)
            .flat_map(|from| (0..3).map(move |to| (from, to)))
            .filter(|(from, to)| from != to);
        let routes: Vec<_> = pairs.map(|(from, to)| (from, to, Relay::to(ports[to]))).collect();
        // A server names only a port where nobody listens, so that neither its peers nor its clients find a way round a relay.
        let node = |index: usize| {
            let urls =
                routes.iter().filter(|(from, ..)| *from == index).map(|(.., relay)| relay.url());
            NatsServer::start(&format!(
                "cluster {{ name: test, listen: 127.0.0.1:{}, advertise: \"127.0.0.1:{}\", no_advertise: true, routes: [{}] }}",
                ports[index],
                free_port(),
                Vec::from_iter(urls).join(", ")
            ))
        };
        let nats: Vec<_> = (0..3).map(node).collect();
        let member = |arguments: &[&str]| {
            let links: Vec<_> = nats.iter().map(|server| Relay::to(server.port())).collect();
            let urls = Vec::from_iter(links.iter().map(Relay::url)).join(",");
            let shared = [&format!("--nats={urls}"), &*format!("--lease-secs={LEASE_SECS}")];
            let process =
                Process::start_with(fleet, model, &[arguments, &shared].concat(), |command| {
                    let settings = command.get_current_dir().expect("its home").join("fleet.toml");
                    std::fs::write(
                        &settings,
                        "version = 1\n[sandbox]\nimage = 'fleet-test:tools'\n",
                    )
                    .expect("it is writable");
                    command
                        .env("FLEET_CONFIG", settings)
                        .envs(is_soak.then_some(("FLEET_KEEP_DAYS", "0")))
                });
            Member { process, links }
        };
        let (mut servers, mut apis) = (Vec::new(), Vec::new());
        for index in 0..2 {
            let address = format!("127.0.0.1:{}", free_port());
            let (name, limit) =
                (format!("--name={index}"), format!("--budget-usd={FLEET_LIMIT_USD}"));
            let mut server =
                member(&["serve", "--listen", &address, &name, &limit, "--allow=commands"]);
            eventually("the server is up", || {
                if !server.process.is_running() {
                    server.process.restart();
                }
                server.process.printed("FLEET_URL")
            });
            servers.push(server);
            apis.push(Api::new(&format!("http://{address}"), ADMIN_TOKEN));
        }
        let workers = (0..3).map(|_| member(&["worker", "--slots=24"])).collect();
        apis[0].await_workers(3);
        Self { servers, workers, apis, nats, routes }
    }

    pub(crate) fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.servers.iter_mut().chain(&mut self.workers).map(|member| &mut member.process)
    }

    /// A process that was restarted while NATS had no leader gives up, and its supervisor would start it again.
    pub(crate) fn revive(&mut self) {
        self.processes()
            .filter_map(|it| (!it.is_running()).then_some(it))
            .for_each(Process::restart);
    }

    /// The server that last said that it is the coordinator, or else the first.
    pub(crate) fn coordinator(&self) -> usize {
        let ask = |api: &Api| {
            let mut api = api.clone();
            api.patience = std::time::Duration::from_secs(1);
            let answer: serde_json::Value =
                serde_json::from_str(&api.send("GET /v1/workers", &[], "").1).ok()?;
            answer["coordinator"].as_str()?.parse().ok()
        };
        self.apis.iter().find_map(ask).unwrap_or(0)
    }
}
