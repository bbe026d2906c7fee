//! A state folder that fills up, or cannot be written. Each is a real file system, in a namespace of the test's own.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Command},
};

use fleet_testkit::{Reply, ScriptedModel};

use crate::support::{Machine, finish, nanos, run, scripts::*, wait_until};

const PAGE: usize = 4_096;

/// A small file system in the place of a machine's state folder, for the commands that enter it.
struct Disk<'a> {
    machine: &'a Machine,
    keeper: Child,
}

impl<'a> Disk<'a> {
    fn mount(machine: &'a Machine) -> Self {
        fs::create_dir_all(machine.state_dir()).unwrap();
        let script = r#"mount -t tmpfs -o size=2m tmpfs "$0" && touch "$0/ready" && exec cat"#;
        let mut command = machine.command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(machine.state_dir());
        let keeper = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
        let disk = Self { machine, keeper };
        wait_until("an unprivileged mount is made", || disk.path("ready").exists());
        disk
    }

    fn path(&self, name: &str) -> PathBuf {
        let folder = self.machine.state_dir();
        format!("/proc/{}/root{}/{name}", self.keeper.id(), folder.display()).into()
    }

    fn enter(&self, model: &ScriptedModel, program: &str) -> Command {
        let mut command = self.machine.program("nsenter", model);
        command.arg(format!("--target={}", self.keeper.id()));
        command.arg(format!("--wd={}", self.machine.path("work").display()));
        command.args(["--user", "--mount", "--preserve-credentials", program]);
        command
    }

    fn agent(&self, model: &ScriptedModel) -> Command {
        let mut command = self.enter(model, env!("CARGO_BIN_EXE_fleet"));
        command.args(["-p", "Go", "--output-format=json", "--continue", "--allowedTools=Bash"]);
        command
    }

    fn fill(&self, pages_left: usize) {
        let mut ballast = File::create(self.path("ballast")).unwrap();
        while ballast.write_all(&[1; PAGE]).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len() - (pages_left * PAGE) as u64).unwrap();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = (self.keeper.kill(), self.keeper.wait());
    }
}

#[test]
fn a_disk_that_fills_at_any_point_is_named_and_the_run_goes_on_when_there_is_room() {
    let model = || {
        ScriptedModel::start(|request| match request.turn() {
            turn @ 0..3 => Reply::text("word ".repeat(700))
                .and_tool("Bash", bash(&format!("echo {turn} >> log; seq 800")).1),
            _ => Reply::text("Done."),
        })
    };
    let ends_well = |pages_left| {
        let (machine, model) = (Machine::new(), model());
        let disk = Disk::mount(&machine);
        disk.fill(pages_left);
        let first = run(&mut disk.agent(&model));
        if first.code == Some(0) {
            return true;
        }
        let said = first.stdout + &first.stderr;
        assert!(said.contains("No space left on device"), "{pages_left}: {said}");

        fs::remove_file(disk.path("ballast")).unwrap();
        let result = run(&mut disk.agent(&model)).json(0);
        let log = machine.read("log");
        assert!(log.lines().all(|line| log.matches(line).count() == 1), "{pages_left}: {log}");
        assert!(nanos(&result["total_cost_usd"]) >= model.bill(), "{pages_left}: {result}");
        assert_eq!(model.rejections(), [""; 0], "{pages_left}");
        false
    };
    // A run that cannot store waits out its restarts, so the sizes are tried side by side.
    let endings = std::thread::scope(|scope| {
        let tries = Vec::from_iter((0..20).map(|pages| scope.spawn(move || ends_well(pages))));
        Vec::from_iter(tries.into_iter().map(|it| it.join().unwrap()))
    });
    assert!(!endings[8] && endings[19], "{endings:?}");
}

#[test]
fn a_read_only_state_folder_is_named_before_anything_is_spent() {
    let (machine, model) = (Machine::with_repository(&[("a.py", "a = 1\n")]), stepping([]));
    machine.commit(&[("a.py", "a = 2\n")]);
    let disk = Disk::mount(&machine);
    run(&mut disk.agent(&model)).json(0);
    let remount = |mode: &str| {
        let mut mount = disk.enter(&model, "mount");
        let ran = run(mount.arg(format!("-oremount,bind,{mode}")).arg(machine.state_dir()));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    };
    remount("ro");
    let commands: [&[&str]; 4] = [
        &["-p", "Go"],
        &["-p", "Go", "--continue"],
        &["review", "--base=main"],
        &["serve", "--listen=127.0.0.1:0"],
    ];
    for arguments in commands {
        let mut fleet = disk.enter(&model, env!("CARGO_BIN_EXE_fleet"));
        let ran = finish(fleet.args(arguments).spawn().unwrap());
        let said = ran.stdout + &ran.stderr;
        let names_it = said.contains("Read-only file system") && said.contains("state/fleet");
        assert!(ran.code != Some(0) && names_it, "{arguments:?}: {said}");
    }
    assert_eq!(model.calls().len(), 1);
    remount("rw");
    assert_eq!(nanos(&run(&mut disk.agent(&model)).json(0)["total_cost_usd"]), model.bill());
}
