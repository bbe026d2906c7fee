//! What the engine is asked to make, and the check that it did.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, HealthConfig, HostConfig, HostConfigLogConfig,
    Mount, MountType, MountVolumeOptions, MountVolumeOptionsDriverConfig,
};
use fleet_guest::SCRATCH;

use crate::{SandboxError, engine::Image, guest_program, lease, plan::Plan};

/// A volume that holds the program, since nothing can be copied into a read-only root.
pub(crate) const GUEST_FOLDER: &str = "/.fleet";

/// A workspace here or below would hide what the container needs.
const SYSTEM_FOLDERS: [&str; 4] = [GUEST_FOLDER, "/dev", "/proc", "/sys"];
const NOBODY: u32 = 65_534;
const CPU_PERIOD_MICROS: i64 = 100_000;

pub(crate) struct Blueprint<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) image: &'a Image,
    pub(crate) fleet: &'a str,
    /// Where the copied folders go.
    pub(crate) folders: &'a [PathBuf],
    /// A container whose volumes this one shares.
    pub(crate) donor: Option<&'a str>,
}

/// Refuses folders that cannot be at the same path in a container.
pub(crate) fn check_folders(folders: &[PathBuf], plan: &Plan) -> Result<(), SandboxError> {
    let overlap = |one: &Path, other: &Path| one.starts_with(other) || other.starts_with(one);
    let is_system = |path: &Path| {
        path == Path::new(SCRATCH) || SYSTEM_FOLDERS.iter().any(|it| overlap(path, Path::new(it)))
    };
    if let Some(folder) = folders.iter().find(|it| is_system(it) || it.to_str().is_none()) {
        let problem = format!("it cannot be {}; work in a folder of its own", folder.display());
        return Err(SandboxError::Option("workspace", problem));
    }
    let is_taken = |path: &&PathBuf| is_system(path) || folders.iter().any(|it| overlap(path, it));
    match plan.mounts.iter().map(|mount| &mount.target).find(is_taken) {
        Some(target) => Err(SandboxError::Option(
            "mounts",
            format!("{} overlaps the workspace or a folder of the system", target.display()),
        )),
        None => Ok(()),
    }
}

/// The invoking user, so that extra mounts work as they expect, but never root.
fn user() -> (u32, u32) {
    match (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()) {
        (0, _) => (NOBODY, NOBODY),
        (user, 0) => (user, NOBODY),
        ids => ids,
    }
}

/// The options of a tmpfs. Each file costs memory, so their number is limited too.
fn tmpfs(bytes: u64) -> String {
    let ((user, group), files) = (user(), bytes / 2_048);
    format!("nosuid,nodev,size={bytes},nr_inodes={files},uid={user},gid={group},mode=0755")
}

impl Blueprint<'_> {
    pub(crate) fn body(&self) -> ContainerCreateBody {
        let (plan, (user, group)) = (self.plan, user());
        let words = |words: &[&str]| Some(words.iter().map(|word| (*word).to_owned()).collect());
        let memory = Some(plan.memory.cast_signed());
        let host_config = HostConfig {
            auto_remove: Some(true),
            privileged: Some(false),
            cap_drop: words(&["ALL"]),
            security_opt: words(&["no-new-privileges"]),
            readonly_rootfs: Some(true),
            network_mode: Some("none".to_owned()),
            ipc_mode: Some("private".to_owned()),
            init: Some(false),
            memory,
            memory_swap: memory,
            cpu_period: Some(CPU_PERIOD_MICROS),
            cpu_quota: Some((plan.cpus * CPU_PERIOD_MICROS as f64) as i64),
            pids_limit: Some(plan.processes.into()),
            // The container's output is the connection, and must not be stored.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            runtime: plan.runtime.clone(),
            tmpfs: Some(self.scratch_folders()),
            mounts: self.donor.is_none().then(|| self.mounts()),
            volumes_from: self.donor.and_then(|donor| words(&[donor])),
            ..HostConfig::default()
        };
        ContainerCreateBody {
            image: Some(self.image.id.clone()),
            entrypoint: words(&[&format!("{GUEST_FOLDER}/{}", guest_program::NAME)]),
            cmd: words(&["init"]),
            user: Some(format!("{user}:{group}")),
            hostname: Some("sandbox".to_owned()),
            working_dir: Some("/".to_owned()),
            healthcheck: Some(HealthConfig { test: words(&["NONE"]), ..HealthConfig::default() }),
            labels: Some(lease::labels(self.fleet)),
            attach_stdin: Some(true),
            open_stdin: Some(true),
            // Closes the container's input when Fleet's connection closes, however Fleet dies.
            stdin_once: Some(true),
            host_config: Some(host_config),
            ..ContainerCreateBody::default()
        }
    }

    fn scratch_folders(&self) -> HashMap<String, String> {
        // Only root may enter an image's /root, so a workspace below it could not be reached.
        let is_closed = self.folders.iter().any(|folder| folder.starts_with("/root"));
        let covered =
            self.image.volumes.iter().map(String::as_str).chain(is_closed.then_some("/root"));
        let targets = self.folders.iter().chain(self.plan.mounts.iter().map(|mount| &mount.target));
        covered
            .filter(|folder| targets.clone().all(|target| target != Path::new(folder)))
            .chain([SCRATCH])
            .map(|folder| (folder.to_owned(), format!("exec,{}", tmpfs(self.plan.disk))))
            .collect()
    }

    /// The volumes have no names, so the engine removes them with the last container that uses them.
    fn mounts(&self) -> Vec<Mount> {
        let volume = |target: &Path, driver_config| Mount {
            typ: Some(MountType::VOLUME),
            target: Some(target.display().to_string()),
            volume_options: Some(MountVolumeOptions {
                no_copy: Some(true),
                labels: Some(lease::labels(self.fleet)),
                driver_config,
                ..MountVolumeOptions::default()
            }),
            ..Mount::default()
        };
        let options =
            [("type", "tmpfs".into()), ("device", "tmpfs".into()), ("o", tmpfs(self.plan.disk))];
        let in_memory = MountVolumeOptionsDriverConfig {
            name: Some("local".to_owned()),
            options: Some(options.map(|(name, value)| (name.to_owned(), value)).into()),
        };
        let extra = self.plan.mounts.iter().map(|mount| Mount {
            typ: Some(if mount.source.starts_with('/') {
                MountType::BIND
            } else {
                MountType::VOLUME
            }),
            source: Some(mount.source.clone()),
            target: Some(mount.target.display().to_string()),
            read_only: Some(!mount.is_writable),
            ..Mount::default()
        });
        let copies = self.folders.iter().map(|folder| volume(folder, Some(in_memory.clone())));
        copies.chain([volume(Path::new(GUEST_FOLDER), None)]).chain(extra).collect()
    }

    /// An old engine ignores what it does not know, and any engine drops a limit that its kernel lacks.
    pub(crate) fn verify(&self, made: ContainerInspectResponse) -> Result<(), SandboxError> {
        let body = self.body();
        let (asked, got) =
            (body.host_config.unwrap_or_default(), made.host_config.unwrap_or_default());
        let has = |list: &Option<Vec<String>>, start| {
            list.iter().flatten().any(|it| it.starts_with(start))
        };
        let is_asked_for = |source: &String| {
            self.plan.mounts.iter().any(|it| Path::new(&it.source) == Path::new(source))
        };
        let binds = made.mounts.into_iter().flatten().filter(|mount| mount.name.is_none());
        let checks = [
            ("the user", made.config.and_then(|config| config.user) == body.user),
            ("the dropping of capabilities", has(&got.cap_drop, "") && !has(&got.cap_add, "")),
            ("the ban on privileges", got.privileged != Some(true)),
            ("no-new-privileges", has(&got.security_opt, "no-new-privileges")),
            ("the read-only root", got.readonly_rootfs == asked.readonly_rootfs),
            ("the ban on networks", got.network_mode == asked.network_mode),
            ("the limit on memory", got.memory == asked.memory),
            ("the limit on processor time", got.cpu_quota == asked.cpu_quota),
            ("the limit on processes", got.pids_limit == asked.pids_limit),
            ("the ban on logs", got.log_config.and_then(|log| log.typ).as_deref() == Some("none")),
            ("the runtime", asked.runtime.is_none() || got.runtime == asked.runtime),
            ("the removal on exit", got.auto_remove == asked.auto_remove),
            (
                "the list of mounts",
                binds.filter_map(|mount| mount.source).all(|it| it.is_empty() || is_asked_for(&it)),
            ),
        ];
        let missing = checks.into_iter().find(|(_, holds)| !holds);
        missing.map_or(Ok(()), |(what, _)| Err(SandboxError::NotApplied(what)))
    }
}
