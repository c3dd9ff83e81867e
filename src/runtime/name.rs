//! Device strings. Those of GPUs follow libgpuarray.

pub(super) const FORMS: &str =
    "the forms are cpu, ndarray, cuda, cuda<N>, opencl<P>:<D>, mpi:<device> and the name of a plugin";

#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// The ranks of an MPI job, each with this device.
    Mpi(Box<Name>),
    /// Any other word of lower-case letters, digits and `_`, which so can never be a path. Options follow a colon.
    Plugin {
        name: String,
        options: String,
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
            _ => match text.split_once(':').unwrap_or((text, "")) {
                ("mpi", inner) if inner.is_empty() || inner.split(':').next() == Some("mpi") => {
                    (None, "MPI's form is mpi:<device>, with the device of each rank, as in mpi:cpu")
                }
                ("mpi", inner) => return Name::parse(inner).map(|inner| Name::Mpi(Box::new(inner))),
                ("cpu" | "ndarray", _) => (None, "cpu and ndarray take no options"),
                (name, options) => {
                    (is_word(name).then(|| Name::Plugin { name: name.into(), options: options.into() }), FORMS)
                }
            },
        };
        name.ok_or_else(|| format!("is not a device string: {forms}"))
    }

    /// The cargo feature that builds this kind of device.
    pub fn feature(&self) -> &'static str {
        match self {
            Name::Cpu => "cpu",
            Name::Ndarray => "ndarray",
            Name::FirstCuda | Name::Cuda(_) => "cuda",
            Name::OpenCl { .. } => "opencl",
            Name::Mpi(_) => "mpi",
            Name::Plugin { .. } => "plugin",
        }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Cpu | Name::Ndarray | Name::FirstCuda => formatter.write_str(self.feature()),
            Name::Cuda(index) => write!(formatter, "cuda{index}"),
            Name::OpenCl { platform, index } => write!(formatter, "opencl{platform}:{index}"),
            Name::Mpi(inner) => write!(formatter, "mpi:{inner}"),
            Name::Plugin { name, options } if options.is_empty() => formatter.write_str(name),
            Name::Plugin { name, options } => write!(formatter, "{name}:{options}"),
        }
    }
}

/// Digits alone, with no sign.
fn number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}
