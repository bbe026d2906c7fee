//! The Docker engine. Nothing is assumed of its file system.

use std::{path::PathBuf, time::Duration};

use bollard::{
    API_DEFAULT_VERSION, Docker,
    errors::Error,
    query_parameters::{InspectImageOptions, RemoveContainerOptions, WaitContainerOptions},
};
use fleet_process::Environment;
use futures::StreamExt;
use tokio::time::timeout;

use crate::{
    SandboxError,
    error::{could_not, root_cause},
};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// A Docker engine that has answered.
#[derive(Clone)]
pub struct Engine {
    pub(crate) docker: Docker,
    /// Where it is.
    pub address: String,
}

/// What matters of an image.
pub(crate) struct Image {
    /// All of a session's containers use this, even if the tag moves.
    pub(crate) id: String,
    pub(crate) architecture: String,
    /// The folders at which the engine would put volumes of no fixed size.
    pub(crate) volumes: Vec<String>,
}

impl Engine {
    /// Reaches the engine that `DOCKER_HOST`, `DOCKER_TLS_VERIFY` and `DOCKER_CERT_PATH` describe.
    pub async fn connect(variables: &Environment) -> Result<Self, SandboxError> {
        let variable = |name| variables.get(name).filter(|value| !value.is_empty());
        let address =
            variable("DOCKER_HOST").map_or(DEFAULT_HOST.into(), |it| it.display().to_string());
        let unusable = |cause| SandboxError::NoEngine(address.clone(), cause);
        let (seconds, version) = (REQUEST_TIMEOUT.as_secs(), API_DEFAULT_VERSION);
        let docker = match (address.split_once("://"), variable("DOCKER_TLS_VERIFY")) {
            (Some(("unix", _)), _) => Docker::connect_with_unix(&address, seconds, version),
            (Some(("tcp", _)), None) => Docker::connect_with_http(&address, seconds, version),
            (Some(("tcp", _)), Some(_)) => {
                let in_home = || Some(PathBuf::from(variable("HOME")?).join(".docker"));
                let folder = variable("DOCKER_CERT_PATH").map(PathBuf::from).or_else(in_home);
                let folder =
                    folder.ok_or_else(|| unusable("DOCKER_CERT_PATH is not set".into()))?;
                let [key, certificate, authority] =
                    ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                fleet_http::prepare_tls();
                Docker::connect_with_ssl(&address, &key, &certificate, &authority, seconds, version)
            }
            _ => return Err(unusable("Fleet speaks only unix:// and tcp://".into())),
        };
        let docker = timeout(FIRST_ANSWER_TIMEOUT, async { docker?.negotiate_version().await })
            .await
            .map_err(|_| unusable("it does not answer".into()))?
            .map_err(|error| unusable(root_cause(&error)))?;
        Ok(Self { docker, address })
    }

    pub(crate) async fn image(&self, name: &str) -> Result<Image, SandboxError> {
        let image = match self.docker.inspect_image(name, None::<InspectImageOptions>).await {
            Err(error) if has_status(&error, 404) => {
                return Err(SandboxError::NoImage(name.into()));
            }
            image => image.map_err(could_not("inspect the image"))?,
        };
        if image.os.as_deref() != Some("linux") {
            return Err(SandboxError::Option("image", format!("`{name}` is not for Linux")));
        }
        Ok(Image {
            id: image.id.unwrap_or_else(|| name.to_owned()),
            architecture: image.architecture.unwrap_or_default(),
            volumes: image.config.and_then(|config| config.volumes).unwrap_or_default(),
        })
    }

    pub(crate) async fn check_runtime(&self, name: &str) -> Result<(), SandboxError> {
        let known =
            self.docker.info().await.map_err(could_not("ask the engine for its runtimes"))?;
        let mut known: Vec<_> = known.runtimes.unwrap_or_default().into_keys().collect();
        if known.iter().any(|runtime| runtime == name) {
            return Ok(());
        }
        known.sort();
        let problem = format!("the engine has no `{name:.100}`, only {}", known.join(", "));
        Err(SandboxError::Option("runtime", problem))
    }

    /// Removes a container with the volumes that only it uses. After a failure it goes by itself or is reaped.
    pub(crate) async fn remove(&self, container: &str) {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let removed = self.docker.remove_container(container, Some(options)).await;
        // The engine is already removing it.
        if removed.is_err_and(|error| has_status(&error, 409)) {
            let options = WaitContainerOptions { condition: "removed".to_owned() };
            let mut gone = self.docker.wait_container(container, Some(options));
            let _ = timeout(REQUEST_TIMEOUT, gone.next()).await;
        }
    }
}

fn has_status(error: &Error, status: u16) -> bool {
    matches!(error, Error::DockerResponseServerError { status_code, .. } if *status_code == status)
}
