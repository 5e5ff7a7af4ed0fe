//! The job's transport: MPI, and for tensors on a GPU, NCCL where it is built in.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, Rank, Tag, Threading};
use samesight_model::{DType, Tensor};

use super::{Collective, LEADER, Place, Transport};

const MESSAGE: Tag = 0;
const FAREWELL: Tag = 1;
/// How long a leader that failed waits for the others to leave, before it aborts the job.
const GRACE: Duration = Duration::from_secs(3);

pub struct OpenMpi {
    place: Place,
    /// Dropping it ends MPI.
    universe: Mutex<Option<Universe>>,
}

impl OpenMpi {
    pub fn start() -> Result<Self> {
        let (universe, _) =
            mpi::initialize_with_threading(Threading::Serialized).context("MPI was started twice")?;
        let world = universe.world();
        let local_rank = world.split_shared(world.rank()).rank() as usize;
        let place = Place { rank: world.rank() as usize, size: world.size() as usize, local_rank };
        Ok(Self { place, universe: Mutex::new(Some(universe)) })
    }

    fn exchange_on_host(&self, collective: Collective, flat: &Tensor) -> Result<Tensor> {
        let (world, sum) = (SimpleCommunicator::world(), SystemOperation::sum());
        let sent = flat.to_dtype(DType::F32)?.to_vec1::<f32>()?;
        let length = match collective {
            Collective::AllReduce => sent.len(),
            Collective::ReduceScatter => sent.len() / self.place.size,
            Collective::AllGather => sent.len() * self.place.size,
        };
        count(length.max(sent.len()))?;
        let mut received = vec![0f32; length];
        meet(&world);
        match collective {
            Collective::AllReduce => world.all_reduce_into(&sent, &mut received, sum),
            Collective::ReduceScatter => world.reduce_scatter_block_into(&sent, &mut received, sum),
            Collective::AllGather => world.all_gather_into(&sent, &mut received),
        }
        Ok(Tensor::from_vec(received, length, flat.device())?.to_dtype(flat.dtype())?)
    }
}

impl Transport for OpenMpi {
    fn place(&self) -> Place {
        self.place
    }

    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let world = SimpleCommunicator::world();
        let mut counts: Vec<Count> = vec![0; self.place.size];
        meet(&world);
        world.all_gather_into(&count(bytes.len())?, &mut counts);
        let mut all = vec![0u8; counts.iter().map(|&count| count as usize).sum()];
        count(all.len())?;
        let starts: Vec<Count> =
            counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        world.all_gather_varcount_into(bytes, &mut PartitionMut::new(&mut all, &counts[..], &starts[..]));
        let part = |(&start, &count): (&Count, &Count)| all[start as usize..][..count as usize].to_vec();
        Ok(starts.iter().zip(&counts).map(part).collect())
    }

    fn exchange(&self, collective: Collective, flat: &Tensor) -> Result<Tensor> {
        #[cfg(feature = "nccl")]
        if flat.device().is_cuda() {
            return super::nccl::exchange(collective, flat);
        }
        self.exchange_on_host(collective, flat)
    }

    fn send(&self, to: usize, bytes: &[u8]) -> Result<()> {
        count(bytes.len())?;
        SimpleCommunicator::world().process_at_rank(to as Rank).send_with_tag(bytes, MESSAGE);
        Ok(())
    }

    fn receive(&self, from: usize) -> Option<Vec<u8>> {
        let world = SimpleCommunicator::world();
        let (bytes, status) =
            poll(|| world.process_at_rank(from as Rank).immediate_matched_probe()).matched_receive_vec();
        (status.tag() == MESSAGE).then_some(bytes)
    }

    /// The leader says farewell and the others answer. Only where they cannot, being busy or in a
    /// collective, is the job aborted, which is noisy.
    fn leave(&self, status: u8) {
        let world = SimpleCommunicator::world();
        let farewell = |to: Rank| world.process_at_rank(to).send_with_tag(&0u8, FAREWELL);
        let is_leader = self.place.rank == LEADER;
        if std::thread::panicking() || (status != 0 && !is_leader) {
            world.abort(status.into());
        }
        if is_leader {
            (1..world.size()).for_each(farewell);
            let deadline = Instant::now() + GRACE;
            for _ in 1..world.size() {
                let answer = poll(|| {
                    if status != 0 && Instant::now() > deadline {
                        world.abort(status.into());
                    }
                    world.any_process().immediate_matched_probe_with_tag(FAREWELL)
                });
                answer.matched_receive_vec::<u8>();
            }
        } else {
            farewell(LEADER as Rank);
        }
        self.universe.lock().expect("no holder panics").take();
    }
}

fn count(elements: usize) -> Result<Count> {
    Count::try_from(elements).with_context(|| format!("{elements} elements are too many for one MPI call"))
}

/// Waits until `ready` gives a value. MPI's own waits spin, and so take a core from those who work.
fn poll<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        // A share of the wait so far, so that a short one stays short.
        std::thread::sleep((started.elapsed() / 32).min(Duration::from_millis(2)));
    }
}

/// Waits for every rank to get here.
fn meet(world: &SimpleCommunicator) {
    let mut pending = Some(world.immediate_barrier());
    poll(|| {
        pending = pending.take()?.test().err();
        pending.is_none().then_some(())
    });
}
