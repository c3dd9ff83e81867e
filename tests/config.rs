//! Settings and logs as a Rust program meets them. `tests/python/test_config.py` has the sources and the spellings.

use std::fmt::Debug;
use std::sync::Mutex;

use ndfuse::{Array, Device, ErrorKind, config};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

#[test]
fn the_manual_has_the_table_of_settings() {
    let table = ndfuse::runtime::settings::documentation();
    assert!(include_str!("../docs/configuration.md").contains(&format!("\n\n{table}\n")), "it should be:\n{table}");
}

static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Collector;

impl Subscriber for Collector {
    fn event(&self, event: &Event<'_>) {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        event.record(&mut |_: &tracing::field::Field, message: &dyn Debug| {
            EVENTS.lock().unwrap().push(format!("{level} {target} {message:?}"));
        });
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// It is one test, since the settings and the subscriber are the process's.
#[test]
fn settings_take_effect_and_a_subscriber_may_come_late() {
    let defaults = config::get().unwrap();
    assert_eq!(defaults.eager_below, ndfuse_core::DEFAULT_EAGER_BELOW);
    let refused = config::update(|config| (config.fusion, config.threads) = (false, Some(0))).unwrap_err();
    assert_eq!((refused.kind(), config::get().unwrap()), (ErrorKind::Setting, defaults));

    let cpu = Device::open("cpu").unwrap();
    let x = Array::from_vec(cpu, [100_000], vec![0.5; 100_000]).unwrap();
    for (fusion, kernels) in [(false, 3), (true, 1)] {
        config::update(|config| config.fusion = fusion).unwrap();
        let before = cpu.stats().kernels;
        assert_eq!((&x * &x + 0.75).max(..).item().unwrap(), 1.0);
        assert_eq!(cpu.stats().kernels - before, kernels);
    }

    tracing::subscriber::set_global_default(Collector).unwrap();
    config::set("device", "ndarray").unwrap();
    assert_eq!(Device::from_env().unwrap().name(), "ndarray");
    assert!(EVENTS.lock().unwrap().contains(&"INFO ndfuse using ndarray: the reference backend".into()));
}
