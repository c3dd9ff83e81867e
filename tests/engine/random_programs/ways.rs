//! The ways of running a program, and which of them each seed is given to.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ndfuse_core::{Runtime, Stats, panic_text};
use ndfuse_cpu::{Cpu, MachineCode};
use ndfuse_ndarray::Reference;

use super::compare;
use super::evaluate::Firmness;
use super::program::Program;
use super::run::{Log, run};
use crate::distant::distant;
use crate::exported::plugin;
use crate::guarded::{Edge, guarded};
use crate::support::{Script, cpu_backend};

struct Way {
    name: String,
    runtime: &'static Runtime,
    fence: Option<Edge>,
    /// The least firm values that it shares with the interpreter.
    shares: Firmness,
}

impl Way {
    fn new(name: &str, runtime: &'static Runtime, shares: Firmness) -> Way {
        Way { name: name.into(), runtime, fence: None, shares }
    }

    fn cpu(tier: MachineCode, threads: usize) -> Way {
        let runtime = Runtime::new(Box::new(cpu_backend(tier, threads)));
        Way::new(&format!("machine code {tier:?}, {threads} threads"), runtime, Firmness::Reordered)
    }

    fn guarded(edge: Edge) -> Way {
        let runtime = guarded(cpu_backend(MachineCode::Always, 2), edge);
        Way { fence: Some(edge), ..Way::new(&format!("guard page at the {edge:?}"), runtime, Firmness::Reordered) }
    }

    fn run(&self, program: &Program, eager_below: usize) -> Result<Log, String> {
        self.runtime.set_eager_below(eager_below);
        let held = self.runtime.stats().used_bytes;
        let log = catch_unwind(AssertUnwindSafe(|| run(program, self.runtime, self.fence, false)));
        let log = log.map_err(|panic| format!("{}: it panics: {}", self.name, panic_text(&*panic)))?;
        let leaks = self.runtime.stats().used_bytes > held;
        if leaks { Err(format!("{}: memory is still in use at the end", self.name)) } else { Ok(log) }
    }
}

pub struct Ways {
    reference: Way,
    /// An interpreter and an emitter each. With a device to try there are none.
    pairs: Vec<[Way; 2]>,
    others: Vec<Way>,
    /// It runs each instruction at once.
    unfused: Option<Way>,
    default_threshold: usize,
    /// The lines that ran, those that were refused, the reads, and those of them that the reference could judge.
    tally: Cell<[usize; 4]>,
}

impl Ways {
    pub fn new(device: Option<&str>) -> Ways {
        let reference = Way::new("the reference", Runtime::new(Box::new(Reference)), Firmness::InOrder);
        let (default_threshold, tally) = (reference.runtime.eager_below(), Cell::default());
        if let Some(device) = device {
            let others = vec![Way::new(device, ndfuse::runtime::open(device).unwrap(), Firmness::Exact)];
            return Ways { reference, pairs: vec![], others, unfused: None, default_threshold, tally };
        }
        let pairs =
            [1, 2].map(|threads| [Way::cpu(MachineCode::Off, threads), Way::cpu(MachineCode::Always, 3 - threads)]);
        let others = vec![
            Way::guarded(Edge::Start),
            Way::guarded(Edge::End),
            Way::cpu(MachineCode::Auto, 3),
            Way::new("a device with its own memory", distant(usize::MAX), Firmness::Approximate),
            Way::new("a plugin with kernels", plugin("distant").unwrap(), Firmness::Approximate),
            Way::new("a plugin with no kernels", plugin("range").unwrap(), Firmness::Approximate),
        ];
        let unfused = Way::new("unfused", Runtime::new(Box::new(cpu_backend(MachineCode::Off, 3))), Firmness::Summed);
        Ways { reference, pairs: pairs.into(), others, unfused: Some(unfused), default_threshold, tally }
    }

    /// Runs a program on the reference and on both tiers, and every fourth in one other way too. If it has a float
    /// sum, it runs unfused as well.
    pub fn check(&self, program: &Program, seed: u64) -> Result<(), String> {
        let seed = seed as usize;
        let (size, default) = (program.shape.iter().product(), self.default_threshold);
        let threshold = match seed % 7 {
            0..3 => 0,
            3 if size < default => 0,
            // At the program's own size, some of its operations wait and some do not.
            4 | 5 if size < default => size,
            _ => default,
        };
        let wanted = self.reference.run(program, 0)?;
        self.count(&wanted);
        let pair = self.pairs.get(seed % 2).into_iter().flatten();
        let has_other = self.pairs.is_empty() || (seed / 2).is_multiple_of(4);
        let mut interpreted: Option<Log> = None;
        for way in pair.chain(has_other.then(|| &self.others[seed / 8 % self.others.len()])) {
            let has_same_kernels = way.shares == Firmness::Reordered;
            let threshold = if has_same_kernels || threshold < default { threshold } else { 0 };
            let got = way.run(program, threshold)?;
            let unlike = |other: &'static str| {
                move |cause| format!("{}, threshold {threshold}, unlike {other}: {cause}", way.name)
            };
            compare::values(&got, &wanted, way.shares.min(Firmness::InOrder)).map_err(unlike("the reference"))?;
            let Some(interpreted) = &interpreted else {
                if has_same_kernels {
                    compare::fitting_warnings(&got, &wanted).map_err(unlike("the reference"))?;
                }
                interpreted = Some(got);
                continue;
            };
            compare::values(&got, interpreted, way.shares).map_err(unlike("the interpreter"))?;
            if has_same_kernels {
                compare::same_warnings(&got, interpreted).map_err(unlike("the interpreter"))?;
            }
        }
        let has_sum = wanted.lines.iter().any(|line| line.firmness == Firmness::Summed);
        if let Some((way, fused)) = self.unfused.as_ref().filter(|_| has_sum).zip(interpreted) {
            let unlike = |cause| format!("unfused, unlike the interpreter at threshold {threshold}: {cause}");
            compare::values(&way.run(program, size.max(default) << 10)?, &fused, way.shares).map_err(unlike)?;
        }
        Ok(())
    }

    /// Drops the kernels and plans that earlier programs left.
    pub fn forget(&self) {
        let script = Script::default();
        self.pairs
            .iter()
            .flatten()
            .chain(&self.others)
            .chain(&self.unfused)
            .for_each(|way| _ = way.runtime.recorder(&script).trim());
    }

    /// The lines that run, with loops unrolled.
    pub fn show(&self, program: &Program) -> String {
        let lines = (1..).zip(run(program, self.reference.runtime, None, true).lines);
        let show = |(number, line): (u32, super::run::Line)| match line.error {
            Some(error) => format!("{number:4}  {} fails: {error}\n", line.text),
            None => format!("{number:4}  {}\n", line.text),
        };
        lines.map(show).collect()
    }

    fn count(&self, log: &Log) {
        let mut tally = self.tally.get();
        for line in &log.lines {
            let is_read = line.read.is_some();
            let counts = [true, line.error.is_some(), is_read, is_read && line.firmness <= Firmness::InOrder];
            tally.iter_mut().zip(counts).for_each(|(total, count)| *total += usize::from(count));
        }
        self.tally.set(tally);
    }

    /// Prints what has run, and checks that the programs reached what they are meant to.
    pub fn report(&self, programs: usize) {
        let [lines, refused, reads, judged] = self.tally.get();
        println!("{programs} programs, {lines} lines ({refused} refused), {reads} reads ({judged} exact)");
        for Way { name, runtime, .. } in
            [&self.reference].into_iter().chain(self.pairs.iter().flatten()).chain(&self.others).chain(&self.unfused)
        {
            let Stats { kernels, eager_kernels, machine_code_kernels, compilations, plans, .. } = runtime.stats();
            println!(
                "{name}: {kernels} kernels ({eager_kernels} at once, {machine_code_kernels} emitted), {plans} plans, {compilations} compilations"
            );
        }
        assert!(refused * 5 < lines && judged * 2 > reads);
        let Some([interpreter, emitter]) =
            self.pairs.first().map(|pair| pair.each_ref().map(|way| way.runtime.stats()))
        else {
            return assert!(self.others[0].runtime.stats().kernels > 0);
        };
        assert!(interpreter.machine_code_kernels == 0 && interpreter.eager_kernels > 0);
        assert!(interpreter.kernels * 3 < self.reference.runtime.stats().kernels, "little was fused");
        let planned = emitter.kernels - emitter.eager_kernels;
        assert_eq!(emitter.machine_code_kernels * 4 > planned, Cpu::emits_machine_code());
        assert_eq!([interpreter, emitter].map(|stats| stats.fallbacks + stats.transfers), [0; 2]);
    }
}
