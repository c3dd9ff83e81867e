//! What a walker needs of a stage: its loops and its program, which last, and its arguments, which are one run's.

use std::sync::Arc;

use ndfuse_core::Layout;
use ndfuse_core::backend::{Arg, Place, Report, Stage, StageArg};
use ndfuse_core::kernel::FoldOrder;
use smallvec::SmallVec;

use crate::MachineCode;
use crate::interpret::{LONGEST_SUMMED, Origins, slot_bytes, splat};
use crate::jit::Splat;
use crate::nest::Nest;
use crate::program::{Access, Program};
use crate::threads::nanoseconds;
use crate::variants::{Variant, Variants};

/// The tile of a fold that reads its operand where it lies. A launch can be stopped between tiles.
const LONGEST_TILE: usize = 1 << 16;
/// The tile of a loop that keeps its values in registers.
const LARGE_TILE: usize = 1 << 12;

pub(super) struct Bound {
    pub nest: Nest,
    pub variant: Arc<Variant>,
    /// About how long one thread takes for it.
    pub nanoseconds: usize,
    /// The bytes of its slots.
    pub room: usize,
    /// It has stores that go round the caches.
    pub streams: bool,
    /// Its tiles were chosen for machine code.
    has_code: bool,
}

impl Bound {
    /// Binds one of the stages. The axis `outermost` is the one along which it will be cut into rows, and a stage with
    /// a shift stores into an array with the layout `temporary`.
    pub fn new(
        stages: &[Stage<'_>],
        at: usize,
        order: Option<&FoldOrder>,
        (outermost, temporary): (Option<usize>, Option<&Layout>),
        mode: MachineCode,
        report: &mut Report,
    ) -> Bound {
        let stage = &stages[at];
        let mut layouts: SmallVec<[&Layout; 8]> = stage.args.iter().map(|arg| arg.layout).collect();
        if let Some(temporary) = temporary {
            layouts[stage.kernel.sinks[0].arg] = temporary;
        }
        let mut nest = Nest::new(stage, &layouts, order, outermost);
        let access = |(arg, layout): (usize, &&Layout)| match nest.access(arg, layout.dtype.size()) {
            Access::Direct if nest.is_worth_streaming(arg) && is_only_written(stages, at, arg) => Access::Streamed,
            access => access,
        };
        let accesses: SmallVec<[Access; 32]> = layouts.iter().enumerate().map(access).collect();
        let variants: &Variants = stage.program.downcast_ref().expect("the program came from this backend");
        let variant = variants.get(stage.kernel, &accesses, &nest);
        variant.warm(nest.size(), mode, report);
        let program @ Program { slots, steps, folds, .. } = &variant.program;
        if *slots == 0 && folds.is_empty() && steps.len() == 1 {
            nest.lengthen_tiles();
        } else if is_one_loop(&variant, &nest) {
            nest.lengthen_tiles();
            if nest.along().tile == nest.along().extent && !nest.flat {
                let (most, down) = (LARGE_TILE / nest.along().tile, &mut nest.axes[nest.down]);
                down.tile = down.tile.max(most).min(down.extent);
            }
        } else if folds.is_empty() && steps.iter().filter(|step| step.is_backup).count() > 1 {
            nest.shorten_tiles();
        }
        if *slots == 0 && steps.is_empty() && folds.len() == 1 {
            nest.enlarge_fold(LONGEST_TILE);
        } else if program.only_sums_lanes() && variant.code().is_some_and(|code| code.summing_entry().is_some()) {
            nest.enlarge_fold(LONGEST_SUMMED);
        }
        let widest = program.operands.iter().map(|operand| operand.dtype.size()).max().unwrap_or(1);
        let (nanoseconds, has_code) = (nanoseconds(nest.size(), program.cost, widest), variant.code().is_some());
        let room = program.slots * slot_bytes(&nest, program);
        Bound { nest, variant, nanoseconds, room, streams: accesses.contains(&Access::Streamed), has_code }
    }

    /// Counts another run. Says whether the stage has got machine code since it was bound.
    #[inline]
    pub fn warm(&self, mode: MachineCode, report: &mut Report) -> bool {
        if self.has_code {
            report.machine_code = true;
            return false;
        }
        self.variant.warm(self.nest.size(), mode, report);
        self.variant.code().is_some()
    }
}

/// Whether most tiles are one call of machine code, which touches no slot.
fn is_one_loop(variant: &Variant, nest: &Nest) -> bool {
    let (program, Some(code)) = (&variant.program, variant.code()) else { return false };
    let lie_in_pieces = || !nest.tracks.strips.is_empty() || nest.tracks.edges(nest.along()).is_empty();
    program.segments.len() == 1
        && code.entry(0).is_some()
        && program.folds.is_empty()
        && program.scatters.is_empty()
        && program.gathers.iter().all(|&(_, slot)| code.bypasses(slot))
        && program.index.is_none()
        && (!program.has_addresses() || program.reads_pieces_in_place() && lie_in_pieces())
        && !program.steps.iter().any(|step| step.is_backup)
}

/// Whether a stage stores an argument that the launch does not otherwise touch.
fn is_only_written(stages: &[Stage<'_>], at: usize, arg: usize) -> bool {
    let stage = &stages[at];
    let Place::Buffer(buffer) = stage.args[arg].place else { return false };
    let is_same = |other: &StageArg<'_>| matches!(other.place, Place::Buffer(other) if std::ptr::eq(other, buffer));
    let mut others = stages[..at].iter().chain(&stages[at + 1..]);
    stage.shift.is_none()
        && stage.kernel.sinks.iter().any(|sink| sink.arg == arg && sink.fold.is_none())
        && !stage.kernel.loads(arg)
        && !others.any(|other| other.args.iter().any(is_same))
}

pub(super) struct Arguments {
    pub scalars: SmallVec<[Splat; 4]>,
    /// Null for local arrays.
    pub origins: Origins,
}

// SAFETY: the origins are only addresses, and tasks that run together write different elements.
unsafe impl Sync for Arguments {}

impl Arguments {
    #[inline]
    pub fn of(stage: &Stage<'_>) -> Arguments {
        let mut arguments = Arguments { scalars: SmallVec::new(), origins: Origins::new() };
        stage.scalars.iter().for_each(|scalar| arguments.scalars.push(splat(scalar)));
        for arg in &stage.args {
            arguments.origins.push(match arg.place {
                Place::Buffer(buffer) => Arg { buffer, layout: arg.layout }.host_origin(),
                Place::Local(_) => std::ptr::null_mut(),
            });
        }
        arguments
    }
}
