//! The processes of a job that `mpirun` or `srun` started, and what they exchange.
//!
//! Rank 0, the leader, runs the command. The others wait for its orders. Without a launcher there
//! is one rank, and every collective returns its input.
//!
//! All ranks must call the same collectives in the same order, from the main thread.

mod launcher;
#[cfg(feature = "nccl")]
mod nccl;
#[cfg(feature = "mpi")]
mod open_mpi;
mod shares;

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use samesight_model::Tensor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::launcher::Launch;
pub use self::shares::assign;

pub const LEADER: usize = 0;

/// Where this process stands in the job.
#[derive(Clone, Copy)]
struct Place {
    rank: usize,
    size: usize,
    local_rank: usize,
}

#[derive(Clone, Copy)]
enum Collective {
    AllReduce,
    ReduceScatter,
    AllGather,
}

/// What a job of several ranks needs from MPI.
trait Transport: Send + Sync {
    fn place(&self) -> Place;
    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>>;
    fn exchange(&self, collective: Collective, flat: &Tensor) -> Result<Tensor>;
    fn send(&self, to: usize, bytes: &[u8]) -> Result<()>;
    /// `None` once `from` has left the job.
    fn receive(&self, from: usize) -> Option<Vec<u8>>;
    fn leave(&self, status: u8);
}

static JOB: OnceLock<Box<dyn Transport>> = OnceLock::new();

/// Joins the job, if a launcher started several ranks, and fits the thread pools to this process's
/// cores. Call it first in `main`, before any thread starts, and [`leave`] last.
pub fn join() -> Result<()> {
    let launch = Launch::detect(|name| std::env::var(name).ok());
    samesight_kernels::share_cores(launch.as_ref().map_or(1, |launch| launch.on_this_machine));
    let Some(launch) = launch else { return Ok(()) };
    let transport = connect(&launch)?;
    let size = JOB.get_or_init(|| transport).place().size;
    ensure!(
        size == launch.size,
        "{launch}, but MPI connected {size}; pass --mpi=pmix to srun, or use the mpirun of the Open MPI \
         that samesight was built with"
    );
    crate::progress::note(&format!("Running on {size} ranks"));
    // The others would otherwise wait for this rank for ever.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        leave(101);
    }));
    Ok(())
}

#[cfg(feature = "mpi")]
fn connect(_: &Launch) -> Result<Box<dyn Transport>> {
    Ok(Box::new(open_mpi::OpenMpi::start()?))
}

#[cfg(not(feature = "mpi"))]
fn connect(launch: &Launch) -> Result<Box<dyn Transport>> {
    anyhow::bail!(
        "{launch}, but this samesight was built without MPI, so each would repeat the whole command; build it \
         with `--features mpi` or start one rank (for copies that are meant to be independent, unset {})",
        launch.variable
    )
}

/// Ends this rank's part with an exit status. A failure ends every rank, wherever it is.
pub fn leave(status: u8) {
    if let Some(job) = JOB.get() {
        job.leave(status);
    }
}

fn place() -> Place {
    JOB.get().map_or(Place { rank: LEADER, size: 1, local_rank: 0 }, |job| job.place())
}

pub fn rank() -> usize {
    place().rank
}

pub fn size() -> usize {
    place().size
}

/// This rank's number among those on its machine.
pub fn local_rank() -> usize {
    place().local_rank
}

pub fn is_leader() -> bool {
    rank() == LEADER
}

/// Every rank's value, by rank. Floats arrive exactly, NaN included.
pub fn all_gather<T: Serialize + DeserializeOwned>(value: T) -> Result<Vec<T>> {
    let Some(job) = JOB.get() else { return Ok(vec![value]) };
    job.all_gather(&rmp_serde::to_vec_named(&value)?)?.iter().map(|bytes| decode(bytes)).collect()
}

/// The sum of every rank's f32 tensor.
pub fn all_reduce(tensor: &Tensor) -> Result<Tensor> {
    Ok(exchange(Collective::AllReduce, &tensor.flatten_all()?)?.reshape(tensor.shape())?)
}

/// This rank's part `[n]` of the sum of every rank's f32 `[size * n]`.
pub fn reduce_scatter(flat: &Tensor) -> Result<Tensor> {
    let length = flat.dims1()?;
    ensure!(length.is_multiple_of(size()), "{length} elements do not divide among {} ranks", size());
    exchange(Collective::ReduceScatter, flat)
}

/// Every rank's `[n]`, in f32 or bf16, one after another: `[size * n]`.
pub fn all_gather_tensor(part: &Tensor) -> Result<Tensor> {
    exchange(Collective::AllGather, part)
}

fn exchange(collective: Collective, flat: &Tensor) -> Result<Tensor> {
    JOB.get().map_or_else(|| Ok(flat.clone()), |job| job.exchange(collective, flat))
}

/// Sends `message` to one other rank.
pub fn send(to: usize, message: &impl Serialize) -> Result<()> {
    JOB.get().context("there is no other rank")?.send(to, &rmp_serde::to_vec_named(message)?)
}

/// Sends `message` from the leader to all the others.
pub fn announce(message: &impl Serialize) -> Result<()> {
    let Some(job) = JOB.get() else { return Ok(()) };
    let bytes = rmp_serde::to_vec_named(message)?;
    (1..size()).try_for_each(|to| job.send(to, &bytes))
}

/// Waits for the next message from another rank. `None` once that rank has left the job.
pub fn receive<T: DeserializeOwned>(from: usize) -> Result<Option<T>> {
    JOB.get().context("there is no other rank")?.receive(from).map(|bytes| decode(&bytes)).transpose()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .context("cannot read another rank's message; run one build of samesight on all")
}
