//! The few numbers in which a GPU and a processor want their work shared out differently.

use crate::driver::Device;

/// How work is shared out. None of it depends on how many cores a device has, so neither do the results.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The size of every work-group, a power of 4. With 1, a group is a plain loop for the compiler to vectorise.
    pub(crate) threads: usize,
    /// The elements that a group of an elementwise kernel takes.
    pub map_elements: usize,
    /// The fewest elements that a group of a reduction or scan takes.
    pub fold_elements: usize,
    /// Kernels use 32-bit indices while every size and offset is below this.
    pub narrow_below: usize,
    /// Whether matrix products go to the driver's library.
    pub uses_library: bool,
}

impl Tuning {
    pub const GPU: Tuning =
        Tuning { threads: 256, map_elements: 2048, fold_elements: 8192, narrow_below: 1 << 30, uses_library: true };

    /// CLBlast's kernels are shaped for GPUs, and a processor's driver takes many seconds to build them.
    pub const PROCESSOR: Tuning =
        Tuning { threads: 1, map_elements: 32768, fold_elements: 32768, uses_library: false, ..Tuning::GPU };

    pub fn for_device(device: &Device) -> Tuning {
        match device.most_threads {
            _ if device.is_processor => Tuning::PROCESSOR,
            256.. => Tuning::GPU,
            64.. => Tuning { threads: 64, ..Tuning::GPU },
            _ => Tuning::PROCESSOR,
        }
    }
}
