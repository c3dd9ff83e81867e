//! How fast a device copies its own memory. The copy goes round the pool, the caches, the counters and any observer.

use std::time::{Duration, Instant};

use ndfuse_types::{DType, Flags, Op, Signature};

use super::{Event, SPENT, emit};
use crate::array::Layout;
use crate::backend::{Arg, Backend, Buffer, Place, Stage, StageArg};
use crate::bytecode::{Action, Axes, Instruction, Operand};
use crate::error::Result;
use crate::kernel::{Addresses, Expr, Kernel, Node, Sink};
use crate::runtime::{Runtime, out_of_memory};

/// The sizes to try, each with the time under which the next is worth trying. The second is past a processor's caches,
/// and the third hides the latency of a fast graphics card.
const SIZES: [(usize, Duration); 3] =
    [(4 << 20, Duration::from_millis(10)), (64 << 20, Duration::from_millis(1)), (512 << 20, Duration::ZERO)];
/// The first also compiles the kernel and touches the memory.
const COPIES: usize = 4;
const DTYPE: DType = DType::U64;

impl Runtime {
    /// The bytes that a large copy reads and writes in a second, measured at the first call. `None` if it fails.
    pub fn bandwidth(&self) -> Option<f64> {
        *self.profiler.bandwidth.get_or_init(|| {
            let (_state, start, mut bandwidth) = (self.lock(), Instant::now(), None);
            super::unheard(|| {
                for (bytes, quick) in SIZES {
                    let Ok(time) = time_copy(&*self.device, bytes) else { break };
                    bandwidth = Some(2.0 * bytes as f64 / time.as_secs_f64().max(1e-9));
                    if time >= quick {
                        break;
                    }
                }
            });
            SPENT.set(SPENT.get() + start.elapsed());
            emit(&Event::Pause(start.elapsed()));
            bandwidth
        })
    }
}

fn time_copy(backend: &dyn Backend, bytes: usize) -> Result<Duration> {
    let layout = &Layout::dense(DTYPE, &[bytes / DTYPE.size()]);
    let allocate = || match backend.memory() {
        Some(memory) => memory.alloc(bytes, DTYPE, &layout.shape),
        None => Buffer::host(bytes).ok_or_else(|| out_of_memory(DTYPE, &layout.shape)),
    };
    let (mut source, mut target) = (&allocate()?, &allocate()?);
    if backend.memory().is_none() {
        // SAFETY: the buffer is the host's, has these bytes, and is known to nothing else.
        unsafe { source.host_ptr().write_bytes(1, bytes) };
    }
    let kernel = &Kernel {
        args: vec![DTYPE; 2],
        nodes: vec![Node { expr: Expr::Load(0), dtype: DTYPE, watch: Flags::NONE }],
        sinks: vec![Sink { arg: 1, value: 0, fold: None, watch: Flags::NONE }],
    };
    let compiled = backend.compiler().map(|compiler| compiler.compile(kernel).map(|it| (compiler, it))).transpose()?;
    let mut least = Duration::MAX;
    for _ in 0..COPIES {
        let start = Instant::now();
        if let Some((compiler, program)) = &compiled {
            let args = [source, target].map(|buffer| StageArg { place: Place::Buffer(buffer), layout }).into();
            let (program, shape) = (&**program, &layout.shape);
            let stage = Stage {
                kernel,
                program,
                shape,
                folded: Axes::NONE,
                args,
                scalars: &[],
                shift: None,
                addresses: Addresses::NONE,
            };
            // SAFETY: the layout fills each buffer, nothing else knows them, and the program is the kernel's.
            unsafe { compiler.launch(&[stage]) }?;
        } else {
            let [input, out] = [source, target].map(|buffer| Arg { buffer, layout });
            let copy = Instruction::new(Action::Map(Op::Copy, Signature::uniform(DTYPE)), out, [Operand::Array(input)]);
            // SAFETY: the layout fills each buffer, and nothing else knows them.
            unsafe { backend.execute(&copy) }?;
        }
        backend.memory().map_or(Ok(()), |memory| memory.sync())?;
        least = least.min(start.elapsed());
        (source, target) = (target, source);
    }
    Ok(least)
}
