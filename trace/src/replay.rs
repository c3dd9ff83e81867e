//! Runs the steps of a program on a device.

use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::{Caller, Error, Origin, Recorder, Result, Runtime, View, Warning};
use rustc_hash::FxHashMap;

use crate::check::{Place, Step, Task};
use crate::reading::Reading;
use crate::values::{gather, spread};

/// What becomes of the values that a program reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    /// They are handed to the caller.
    Returned,
    /// They reach the host, and no further.
    Dropped,
}

/// A program's arrays on one device. When it is dropped, the runtime has its own eager threshold again.
pub struct Replay {
    runtime: &'static Runtime,
    arrays: FxHashMap<u64, View>,
    reads: Reads,
    /// The device computes nothing, so its arrays must not be looked at.
    dry: bool,
    eager_below_before: usize,
    eager_below_is_fixed: bool,
}

struct Line(Origin);

impl Caller for Line {
    fn origin(&self) -> Origin {
        self.0
    }

    fn warn(&self, _: Warning) {}
}

impl Replay {
    /// With `eager_below`, that is the threshold whatever the program sets.
    pub fn new(runtime: &'static Runtime, reads: Reads, eager_below: Option<usize>) -> Replay {
        let (eager_below_before, eager_below_is_fixed) = (runtime.eager_below(), eager_below.is_some());
        runtime.set_eager_below(eager_below.unwrap_or(eager_below_before));
        Replay { runtime, arrays: FxHashMap::default(), reads, dry: false, eager_below_before, eager_below_is_fixed }
    }

    /// A replay that plans as any other, but neither looks at values nor checks positions.
    ///
    /// # Safety
    /// The runtime's backends must not touch the memory of an instruction or a kernel.
    pub unsafe fn dry(runtime: &'static Runtime, eager_below: Option<usize>) -> Replay {
        let mut replay = Replay::new(runtime, Reads::Dropped, eager_below);
        replay.dry = true;
        replay
    }

    /// Takes the next step of one program, and gives what it reads.
    pub fn step(&mut self, step: &Step) -> Result<Option<Reading>> {
        let line = Line(step.origin);
        let on = self.runtime.recorder(&line);
        match &step.task {
            Task::Nothing => {}
            Task::Zeros { out, frees } => {
                // SAFETY: the layout of a new array has been checked to be dense.
                self.arrays.insert(out.array, unsafe { on.replay_array(out.layout.clone(), true) }?);
                self.free(*frees);
            }
            Task::Run { instruction, fresh, frees } => {
                self.run(on, instruction, *fresh)?;
                self.free(*frees);
            }
            Task::Write(place, bytes) => self.store(place, bytes, step)?,
            Task::Read { place, name, claim, expected } => {
                let bytes = self.read(on, place, *claim, self.reads)?;
                let reading =
                    |bytes| Reading { name: name.clone(), place: place.clone(), bytes, expected: expected.clone() };
                return Ok(bytes.map(reading));
            }
            Task::Free(array) => self.free(Some(*array)),
            Task::Flush => on.flush()?,
            Task::EagerBelow(_) if self.eager_below_is_fixed => {}
            Task::EagerBelow(elements) => self.runtime.set_eager_below(*elements),
        }
        Ok(None)
    }

    /// Frees every array, and waits for the device.
    pub fn finish(mut self) -> Result<()> {
        self.arrays.clear();
        self.runtime.recorder(&std::panic::Location::caller()).flush()
    }

    pub fn view(&self, place: &Place) -> Result<View> {
        let whole = self.arrays.get(&place.array).ok_or_else(|| Error::Value("an earlier step has not run".into()))?;
        whole.with_layout(place.layout.clone())
    }

    /// The elements in C order, on behalf of this step.
    pub fn fetch(&self, place: &Place, step: &Step) -> Result<Vec<u8>> {
        assert!(!self.dry, "a dry replay has no values");
        let bytes = self.read(self.runtime.recorder(&Line(step.origin)), place, false, Reads::Returned)?;
        Ok(bytes.unwrap_or_default())
    }

    /// Sets the elements, in C order, on behalf of this step.
    pub fn store(&self, place: &Place, bytes: &[u8], step: &Step) -> Result<()> {
        let export = self.runtime.recorder(&Line(step.origin)).export(&self.view(place)?, true)?;
        // SAFETY: the export keeps these elements valid, and a replay's arrays are all writable.
        unsafe { spread(bytes, export.origin(), &place.layout) };
        Ok(())
    }

    fn free(&mut self, array: Option<u64>) {
        drop(array.and_then(|array| self.arrays.remove(&array)));
    }

    fn read(&self, on: Recorder<'_>, place: &Place, claim: bool, reads: Reads) -> Result<Option<Vec<u8>>> {
        let (view, wanted) = (self.view(place)?, reads == Reads::Returned);
        if view.ndim() == 0 && !claim && !self.dry {
            return on.read_element(&view, &[]).map(|value| wanted.then(|| value.bytes().to_vec()));
        }
        let export = on.export(&view, claim)?;
        // SAFETY: the export keeps these elements valid.
        wanted.then(|| unsafe { gather(export.origin(), &place.layout) }.map_err(Error::Memory)).transpose()
    }

    fn run(&mut self, on: Recorder<'_>, checked: &Instruction<Place>, fresh: bool) -> Result<()> {
        // SAFETY: the layout has been checked to be dense, and the array is kept only once it has been filled.
        let new = fresh.then(|| unsafe { on.replay_array(checked.out.layout.clone(), false) }).transpose()?;
        let views = checked.map(|place| match &new {
            Some(new) if place.array == checked.out.array => Ok(new.clone()),
            _ => self.view(place),
        });
        views.arrays().try_for_each(|view| view.as_ref().map(drop).map_err(Error::clone))?;
        let instruction = views.map(|view| view.as_ref().expect("none is an error"));
        let inputs: arrayvec::ArrayVec<&View, 3> = instruction.reads().copied().collect();
        match instruction.action {
            _ if self.dry && matches!(instruction.action, Action::Gather | Action::Scatter { .. }) => {
                drop(on.export(inputs[1], false)?);
            }
            Action::Gather => check_positions(on, inputs[1], inputs[0].size())?,
            Action::Scatter { .. } => check_positions(on, inputs[1], instruction.out.size())?,
            Action::Index(_) if !self.dry => on.check_replayed_keys(&instruction)?,
            _ => {}
        }
        // SAFETY: the loader has checked all but the positions. A later write to those waits for this instruction.
        unsafe { on.replay(&instruction, fresh) }?;
        self.arrays.extend(new.map(|new| (checked.out.array, new)));
        Ok(())
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.runtime.set_eager_below(self.eager_below_before);
    }
}

/// Looks at the positions on the host, which adds no kernel to the program's own.
fn check_positions(on: Recorder<'_>, positions: &View, size: usize) -> Result<()> {
    let export = on.export(positions, false)?;
    // SAFETY: the export keeps these elements valid.
    let bytes = unsafe { gather(export.origin(), positions.layout()) }.map_err(Error::Memory)?;
    let mut all = bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes));
    let outside = all.find(|position| !(0..size as i64).contains(position));
    outside
        .map_or(Ok(()), |position| Err(Error::Index(format!("position {position} is out of bounds for size {size}"))))
}
