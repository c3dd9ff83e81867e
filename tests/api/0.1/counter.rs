// The plugin in the guide of release 0.1. Never change it to suit the crates.

use ndfuse_plugin::{Action, Arg, Backend, Compiler, DType, Flags, Instruction, Result};

struct Counter;

impl Backend for Counter {
    fn name(&self) -> &str {
        "a device that can only count"
    }

    fn supports(&self, action: &Action, _: &[DType]) -> bool {
        *action == Action::Range
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        None
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        let out = instruction.out;
        for index in 0..out.layout.size() {
            // SAFETY: the output of `Range` is a dense array of int64.
            unsafe { out.host_origin().cast::<i64>().add(index).write(index as i64) };
        }
        Ok(Some(Flags::NONE))
    }
}

ndfuse_plugin::export!(|_options| Ok(Counter));
