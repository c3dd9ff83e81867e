//! What the planner fuses, as an observer sees it.

use std::sync::{Arc, Mutex};

use ndfuse_core::bytecode::Instruction;
use ndfuse_core::{Axes, FusionBreak, Observer, Op, Origin, View};

use crate::support::{Script, Shorthand, cpu, float, range};

#[derive(Default)]
struct Log {
    recorded: Vec<u32>,
    launched: Vec<(Vec<u32>, FusionBreak)>,
}

struct Logger(Arc<Mutex<Log>>);

impl Observer for Logger {
    fn recorded(&self, _: &Instruction<&View>, origin: &Origin) {
        self.0.lock().unwrap().recorded.push(origin.line);
    }

    fn launched(&self, origins: &[Origin], ending: FusionBreak) {
        self.0.lock().unwrap().launched.push((origins.iter().map(|origin| origin.line).collect(), ending));
    }
}

#[test]
fn an_observer_sees_every_instruction_and_why_each_kernel_ended() {
    let (runtime, script, log) = (cpu(), Script::default(), Arc::default());
    let r = runtime.recorder(&script);
    let (a, small) = (r.counting(&[5000]), r.counting(&[3]));
    assert!(runtime.observe(Box::new(Logger(Arc::clone(&log)))).is_ok());
    script.line.set(1);
    r.map_into(Op::Add, &[(&small).into(), float(1.0)], None, &small).unwrap();
    script.line.set(2);
    r.map_into(Op::Add, &[(&a).into(), float(1.0)], None, &a).unwrap();
    script.line.set(3);
    let tail = a.slice(&[range(1, 5000)]).unwrap();
    let total = r.reduce(Op::Add, &tail, Axes::all(1), None, false).unwrap();
    script.line.set(4);
    assert_eq!(r.floats(&r.binary(Op::Subtract, &tail, &total))[0], 2.0 - 12_502_499.0);

    let log = log.lock().unwrap();
    assert_eq!(log.recorded, [1, 2, 3, 4]);
    assert_eq!(
        log.launched,
        [(vec![2], FusionBreak::Overlap), (vec![3], FusionBreak::Result), (vec![4], FusionBreak::Read)]
    );
}

#[test]
fn a_read_leaves_unrelated_work_queued() {
    let (runtime, script) = (cpu(), Script::default());
    let r = runtime.recorder(&script);
    let (a, b) = (r.counting(&[5000]), r.counting(&[5000]));
    let before = runtime.stats();
    let (unrelated, wanted) = (r.map(Op::Sin, &[(&b).into()], None).unwrap(), r.binary(Op::Add, &a, &a));
    assert_eq!(r.floats(&wanted)[3], 6.0);
    assert_eq!((runtime.stats().kernels, runtime.stats().allocations), (before.kernels + 1, before.allocations + 1));
    drop(unrelated);
    r.flush().unwrap();
    assert_eq!(runtime.stats().kernels, before.kernels + 2, "a result that is dropped is still evaluated");
}

#[test]
fn stages_share_a_launch_only_if_each_row_depends_on_nearby_ones() {
    for (shift, launches) in [(0, 1), (1, 1), (-1, 2)] {
        let (runtime, script, rows) = (cpu(), Script::default(), 30_000);
        let r = runtime.recorder(&script);
        let table = r.counting(&[rows as usize + 1, 4]);
        let before = runtime.stats().kernels;
        let written = table.slice(&[range(0, rows)]).unwrap();
        r.map_into(Op::Multiply, &[(&written).into(), float(2.0)], None, &written).unwrap();
        let backwards = ndfuse_core::Index::Range { start: Some(rows - 1), stop: None, step: -1 };
        let taken = if shift < 0 { backwards } else { range(shift, rows + shift) };
        let read = r.binary(Op::Add, &table.slice(&[taken, range(1, 2)]).unwrap(), float(0.5));
        let row = |at: isize| if shift < 0 { rows - 1 - at } else { at + shift };
        let wanted = (0..rows - 1).map(|at| (8 * row(at) + 2) as f64 + 0.5);
        assert!(r.floats(&read).into_iter().zip(wanted).all(|(got, wanted)| got == wanted));
        assert_eq!(runtime.stats().kernels - before, launches);
    }
}

#[test]
fn the_turns_of_a_loop_are_planned_once_whatever_their_scalars_and_offsets() {
    let (runtime, script) = (cpu(), Script::default());
    let r = runtime.recorder(&script);
    let history = r.counting(&[12, 5000]);
    let row = |at: isize| history.slice(&[ndfuse_core::Index::At(at)]).unwrap();
    let (before, mut wanted) = (runtime.stats().plans, 7.0);
    for turn in 1..12 {
        let scaled = r.binary(Op::Multiply, &row(turn - 1), float(turn as f64));
        r.map_into(Op::Add, &[(&scaled).into(), float(1.0)], None, &row(turn)).unwrap();
        drop(scaled);
        wanted = wanted * turn as f64 + 1.0;
        assert_eq!(r.floats(&row(turn))[7], wanted);
    }
    assert_eq!(runtime.stats().plans - before, 1);
}
