//! Runs a grid: one block at a time, and in a block each warp in turn as far as the next barrier.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::Result;
use crate::memory::{DYNAMIC_SHARED, Global, Space};
use crate::module::{Instruction, Modifier, Module, Opcode};
use crate::thread::{Memories, Thread};

pub const WARP: usize = 32;

/// The order of a grid's blocks, and of a block's threads between two barriers.
#[derive(Clone, Copy)]
pub enum Order {
    Forwards,
    Backwards,
    /// Anew each time, and the same in each run of a program.
    Shuffled,
}

impl Order {
    fn of(self, count: usize, rng: &mut SmallRng) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        match self {
            Order::Forwards => {}
            Order::Backwards => order.reverse(),
            Order::Shuffled => order.shuffle(rng),
        }
        order
    }
}

/// What all launches have done. The bytes and the atomic operations are those of global memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Counts {
    pub launches: u64,
    pub instructions: u64,
    pub atomics: u64,
    pub compare_exchanges: u64,
    pub shuffles: u64,
    pub loaded_bytes: u64,
    pub stored_bytes: u64,
}

pub struct Launch<'a> {
    pub module: &'a Module,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub order: Order,
}

fn size(extents: [u32; 3]) -> usize {
    extents.iter().map(|&extent| extent as usize).product()
}

fn indices(number: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (row, column) = (number / width as usize, number % width as usize);
    [column, row % height as usize, row / height as usize].map(|index| index as u32)
}

impl Launch<'_> {
    pub fn run(&self, parameters: Vec<u8>, global: &mut Global, counts: &mut Counts) -> Result<()> {
        let (module, count) = (self.module, size(self.block));
        if count == 0 || count as u64 > module.most_threads.unwrap_or(1024) || size(self.grid) == 0 {
            return Err(format!("a grid of {:?} blocks cannot have {:?} threads in each", self.grid, self.block));
        } else if module.shared_bytes as u64 > DYNAMIC_SHARED {
            return Err(format!("a kernel cannot declare {} bytes of shared memory", module.shared_bytes));
        }
        counts.launches += 1;
        let mut rng = SmallRng::seed_from_u64(counts.launches);
        let shared = [module.shared_bytes, self.shared_bytes].map(Space::blank);
        let (parameters, data) = (Space::holding(parameters), Space::holding(module.data.clone()));
        let (mut memories, mut threads) =
            (Memories { global, shared, parameters, data, counts }, vec![Thread::new(module); count]);
        for block in self.order.of(size(self.grid), &mut rng) {
            memories.shared.iter_mut().for_each(Space::forget);
            for (number, thread) in threads.iter_mut().enumerate() {
                thread.start(module, [indices(number, self.block), self.block, indices(block, self.grid), self.grid]);
            }
            loop {
                let mut barriers = Vec::with_capacity(count);
                for first in self.order.of(count.div_ceil(WARP), &mut rng).into_iter().map(|warp| warp * WARP) {
                    let warp = &mut threads[first..count.min(first + WARP)];
                    let place = |(lane, fault)| format!("{fault}, in thread {} of block {block}", first + lane);
                    barriers.extend(self.run_warp(warp, &mut memories, &mut rng).map_err(place)?);
                }
                if barriers.iter().any(|barrier| *barrier != barriers[0]) {
                    return Err(format!("the threads of block {block} do not all meet at one barrier"));
                } else if barriers[0].is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs a warp through its shuffles, and says at which barrier each thread stops. A fault comes with its lane.
    fn run_warp(
        &self,
        warp: &mut [Thread],
        memories: &mut Memories<'_>,
        rng: &mut SmallRng,
    ) -> std::result::Result<Vec<Option<usize>>, (usize, String)> {
        let mut stops = vec![None; warp.len()];
        loop {
            for lane in self.order.of(warp.len(), rng) {
                stops[lane] = warp[lane].run(self.module, memories).map_err(|fault| (lane, fault))?;
            }
            let mut instructions = stops.iter().flatten().map(|&at| &self.module.code[at]);
            let Some(instruction) = instructions.find(|stop| stop.opcode == Opcode::Shfl) else { return Ok(stops) };
            if let Some(lane) = stops.iter().position(|stop| *stop != stops[0]) {
                return Err((lane, "the threads of a warp do not all meet at one shuffle".into()));
            }
            shuffle(warp, instruction).map_err(|fault| (0, fault))?;
            memories.counts.shuffles += 1;
        }
    }
}

fn shuffle(warp: &mut [Thread], instruction: &Instruction) -> Result<()> {
    let offers: Vec<_> = warp.iter().enumerate().map(|(lane, thread)| thread.offer(instruction, lane)).collect();
    let everyone = u32::MAX >> (WARP - warp.len());
    if instruction.has(Modifier::Idx) || offers.iter().any(|offer| offer.2 != everyone) {
        return Err(format!("only shuffles up or down a whole warp are known: {}", instruction.text));
    }
    for (thread, &(own, source, _)) in warp.iter_mut().zip(&offers) {
        let taken = source.and_then(|source| offers.get(source));
        thread.receive(instruction, taken.map_or(own, |offer| offer.0), source.is_some());
    }
    Ok(())
}
