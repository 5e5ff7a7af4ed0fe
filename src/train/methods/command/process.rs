//! A child process that answers each line with a line.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::quoted;

/// Far above any list of rewards; it bounds a program that never ends its line.
const MAX_LINE_BYTES: u64 = 64 << 20;
/// How long the program has to end by itself, once its input or output is closed.
const GRACE: Duration = Duration::from_secs(3);

/// Each pipe has a thread, so that a full one blocks nothing else and every wait can time out.
pub struct Process {
    child: Child,
    /// Dropping it closes the program's input.
    input: Option<Sender<String>>,
    output: Receiver<String>,
    timeout: Duration,
}

impl Process {
    /// `command` is split into words as a shell would, but no shell runs.
    pub fn start(command: &str, timeout: Duration) -> Result<Self> {
        let words = shlex::split(command).context("--reward-command has a quote that is not closed")?;
        let (program, arguments) = words.split_first().context("--reward-command is empty")?;
        let mut command = Command::new(program);
        // Python would otherwise hold its lines back until 8 kB have gathered.
        command.args(arguments).env("PYTHONUNBUFFERED", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        // Ctrl-C goes to the terminal's whole group, and the run needs this step's rewards before it saves.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            /* CREATE_NEW_PROCESS_GROUP */ 0x200,
        );
        let mut child = command.spawn().with_context(|| {
            format!("cannot start `{program}` of --reward-command, which is a program and its arguments, as in \"python3 reward.py\"")
        })?;

        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        let ((input, to_write), (read, output)) = (mpsc::channel(), mpsc::sync_channel(1));
        thread::spawn(move || write_lines(&to_write, stdin));
        thread::spawn(move || read_lines(stdout, &read));
        Ok(Self { child, input: Some(input), output, timeout })
    }

    pub fn ask(&mut self, line: String) -> Result<String> {
        if let Ok(unasked) = self.output.try_recv() {
            bail!(
                "--reward-command printed {} unasked; print one line for each record, and anything else to stderr",
                quoted(&unasked)
            );
        }
        // A program that has ended shows as the end of its output, below.
        self.input.iter().for_each(|input| drop(input.send(line.clone() + "\n")));
        match self.output.recv_timeout(self.timeout) {
            Ok(answer) => Ok(answer),
            Err(RecvTimeoutError::Timeout) => bail!(
                "--reward-command gave no answer in {} s; end each line and flush it, or raise --reward-timeout",
                self.timeout.as_secs()
            ),
            Err(RecvTimeoutError::Disconnected) => {
                let fate = self
                    .exit_status()
                    .map_or("closed its output".into(), |status| format!("ended ({status})"));
                bail!("--reward-command {fate} without an answer; it must go on until its input ends")
            }
        }
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(10));
        }
        self.child.try_wait().ok()?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.input = None;
        if self.exit_status().is_none() {
            drop(self.child.kill().and_then(|()| self.child.wait()));
        }
    }
}

fn write_lines(lines: &Receiver<String>, mut stdin: ChildStdin) -> std::io::Result<()> {
    lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes()))
}

fn read_lines(stdout: ChildStdout, lines: &SyncSender<String>) -> Result<()> {
    let (mut reader, mut line) = (BufReader::new(stdout), Vec::new());
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        lines.send(String::from_utf8_lossy(&line).into_owned())?;
        line.clear();
    }
    Ok(())
}
