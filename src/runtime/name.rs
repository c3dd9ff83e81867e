//! Device strings. Those of GPUs follow libgpuarray.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Cpu,
    Ndarray,
    /// The first CUDA device that starts.
    FirstCuda,
    Cuda(usize),
    OpenCl {
        platform: usize,
        index: usize,
    },
}

impl Name {
    /// The error completes a sentence that starts with the string.
    pub fn parse(text: &str) -> Result<Name, String> {
        let opencl = |indices: &str| {
            let (platform, index) = indices.split_once(':')?;
            Some(Name::OpenCl { platform: number(platform)?, index: number(index)? })
        };
        let (name, forms) = match (text, text.strip_prefix("cuda"), text.strip_prefix("opencl")) {
            ("cpu", ..) => return Ok(Name::Cpu),
            ("ndarray", ..) => return Ok(Name::Ndarray),
            ("cuda", ..) => return Ok(Name::FirstCuda),
            (_, Some(index), _) => (number(index).map(Name::Cuda), "CUDA's forms are cuda and cuda<N>, as in cuda0"),
            (_, _, Some(indices)) => {
                (opencl(indices), "OpenCL's form is opencl<P>:<D>, a platform and a device, as in opencl0:0")
            }
            _ => (None, "the forms are cpu, ndarray, cuda, cuda<N> and opencl<P>:<D>"),
        };
        name.ok_or_else(|| format!("is not a device string: {forms}"))
    }
}

/// Digits alone, with no sign.
fn number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
