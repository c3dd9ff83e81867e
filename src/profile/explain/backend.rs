//! A backend that plans as a real one does, and notes what it is asked to run instead of running it.

use std::sync::Arc;

use ndfuse_core::backend::{Abilities, Arg, Backend, Compiler, DeviceMemory, Place, Program, Report, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{DType, Flags, Result};

use super::journal::Journal;

pub(crate) struct Rehearsal {
    /// One that runs nothing. Without it, this stands for the processor.
    gpu: Option<Box<dyn Backend>>,
    /// Said of all that it runs.
    place: &'static str,
    journal: Arc<Journal>,
}

impl Rehearsal {
    pub(crate) fn new(gpu: Option<Box<dyn Backend>>, place: &'static str, journal: &Arc<Journal>) -> Box<Rehearsal> {
        Box::new(Rehearsal { gpu, place, journal: journal.clone() })
    }

    fn gpu_compiler(&self) -> Option<&dyn Compiler> {
        self.gpu.as_ref()?.compiler()
    }
}

impl Backend for Rehearsal {
    fn name(&self) -> &str {
        self.gpu.as_ref().map_or("cpu", |gpu| gpu.name())
    }

    fn supports(&self, action: &Action, dtypes: &[DType]) -> bool {
        self.gpu.as_ref().is_none_or(|gpu| gpu.supports(action, dtypes))
    }

    fn indexes(&self) -> bool {
        self.gpu.is_none()
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        self.gpu.as_ref()?.memory()
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        let raised = self.gpu.as_ref().map_or(Ok(Some(Flags::NONE)), |gpu| unsafe { gpu.execute(instruction) })?;
        if raised.is_some() {
            let (name, out) = (instruction.action.name(), instruction.out.layout);
            self.journal.note_stage(format!("{name} into {}{:?}{}", out.dtype, out.shape, self.place), String::new());
        }
        Ok(raised)
    }
}

impl Compiler for Rehearsal {
    fn abilities(&self) -> Abilities {
        self.gpu_compiler().map_or(Abilities::CPU, Compiler::abilities)
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        self.gpu_compiler().map_or(Ok(Box::new(())), |gpu| gpu.compile(kernel))
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        self.note(stages);
        // SAFETY: the caller's promises are passed on.
        self.gpu_compiler().map_or(Ok(Report::default()), |gpu| unsafe { gpu.launch(stages) })
    }

    unsafe fn launch_into(&self, stage: &Stage<'_>, consumer: &Instruction<StageArg<'_>>) -> Result<(Report, Flags)> {
        self.note(std::slice::from_ref(stage));
        let (name, out) = (consumer.action.name(), consumer.out.layout);
        self.journal
            .note_stage(format!("{name} of those into {}{:?}{}", out.dtype, out.shape, self.place), String::new());
        // SAFETY: the caller's promises are passed on.
        self.gpu_compiler()
            .map_or(Ok((Report::default(), Flags::NONE)), |gpu| unsafe { gpu.launch_into(stage, consumer) })
    }
}

impl Rehearsal {
    fn note(&self, stages: &[Stage<'_>]) {
        for stage in stages {
            let mut heading = format!("loop over {:?}{}", stage.shape, self.place);
            let folded: Vec<_> = (0..stage.shape.len()).filter(|&axis| stage.folded.contains(axis)).collect();
            if !folded.is_empty() {
                heading += &format!(", folding axes {folded:?}");
            }
            if stage.shift.is_some() {
                heading += ", storing over its own input";
            }
            for (arg, _) in stage.args.iter().enumerate().filter(|(_, arg)| matches!(arg.place, Place::Local(_))) {
                heading += &format!(", array{arg} only between stages");
            }
            self.journal.note_stage(heading, stage.kernel.to_string());
        }
    }
}
