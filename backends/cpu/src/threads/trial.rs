//! Finds out by trying whether a loop of short kernels is faster on one thread or on all.
//!
//! No fixed rule can tell. Two cores may share a cache, lie on different chips, or be halves of one core, and a
//! virtual machine's change while it runs. The answer never changes a result.

use std::time::Duration;

/// Speeds are compared over rounds of this length.
const ROUND: Duration = Duration::from_micros(400);
/// The rounds between two trials. Each trial that fails doubles them.
const SHORTEST_REST: u32 = 4;
const LONGEST_REST: u32 = 64;
/// The other way must be this much faster to take over.
const MARGIN: f64 = 1.03;

#[derive(Clone, Copy)]
enum Phase {
    /// With this many rounds to go.
    Resting(u32),
    /// The other way's first round, in which threads wake and data moves. Both hold the speed to beat.
    Settling(f64),
    Measuring(f64),
}

pub struct Trial {
    pub shares: bool,
    phase: Phase,
    rest: u32,
    /// Of the present round.
    work: usize,
    time: Duration,
}

impl Trial {
    pub const fn new() -> Trial {
        Trial { shares: true, phase: Phase::Resting(SHORTEST_REST), rest: SHORTEST_REST, work: 0, time: Duration::ZERO }
    }

    /// Notes a kernel's work, and the time from its start to that of the next.
    #[inline]
    pub fn note(&mut self, work: usize, time: Duration) {
        self.work += work;
        self.time += time;
        if self.time >= ROUND {
            self.end_round();
        }
    }

    fn end_round(&mut self) {
        let speed = std::mem::take(&mut self.work) as f64 / std::mem::take(&mut self.time).as_secs_f64();
        self.phase = match self.phase {
            Phase::Resting(1) => {
                self.shares = !self.shares;
                Phase::Settling(speed)
            }
            Phase::Resting(rounds) => Phase::Resting(rounds - 1),
            Phase::Settling(rival) => Phase::Measuring(rival),
            Phase::Measuring(rival) => {
                let has_won = speed > rival * MARGIN;
                self.shares ^= !has_won;
                self.rest = if has_won { SHORTEST_REST } else { LONGEST_REST.min(2 * self.rest) };
                Phase::Resting(self.rest)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 10,000 kernels are shared, if they take so many microseconds alone and shared.
    fn shared(trial: &mut Trial, times: [u64; 2]) -> usize {
        let run = |_: &usize| {
            let shares = trial.shares;
            trial.note(10_000, Duration::from_micros(times[usize::from(shares)]));
            shares
        };
        (0..10_000).filter(run).count()
    }

    #[test]
    fn it_follows_whichever_way_is_faster() {
        let mut trial = Trial::new();
        assert!(shared(&mut trial, [10, 7]) > 9500);
        assert!(shared(&mut trial, [10, 16]) < 2000);
        assert!(shared(&mut trial, [10, 16]) < 500);
        assert!(shared(&mut trial, [10, 7]) > 7000);
    }
}
