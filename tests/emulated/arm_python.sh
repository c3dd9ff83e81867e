#!/bin/bash
# Unpacks Debian's Python for AArch64 into a folder, and prints the path of a command that runs it under qemu-user.
#
#     arm_python.sh FOLDER [REQUIREMENT ...]
#
# The requirements go into FOLDER/packages, which is that Python's only place for packages. Nothing outside the folder
# changes. It needs Debian's apt, and qemu-user-static.
set -euo pipefail
folder=$(realpath -m "$1")
shift
root=$folder/root

if [ ! -d "$root" ]; then
    mkdir -p "$folder"/apt/{lists,archives}/partial
    : > "$folder/apt/status"
    apt=(apt-get --quiet=2 -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$folder/apt" -o "Dir::State::status=$folder/apt/status"
        -o "Dir::Cache=$folder/apt")
    "${apt[@]}" update >&2
    "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 >&2
    for package in "$folder"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$root.part"
    done
    mv "$root.part" "$root"
fi

interpreter=$(realpath "$root/usr/bin/python3")
if (($#)); then
    python -m pip install --quiet --disable-pip-version-check --upgrade --target "$folder/packages" --only-binary :all: \
        --python-version "${interpreter##*python}" --platform=manylinux{2014,_2_28}_aarch64 "$@" >&2
fi

# The script is also `sys.executable`, so the processes that tests start are emulated too.
cat > "$folder/python" <<END
#!/bin/bash
export PYTHONHOME=$(printf %q "$root/usr") PYTHONPATH=$(printf %q "$folder/packages") PYTHONNOUSERSITE=1
exec $(command -v qemu-aarch64-static) -cpu neoverse-n1 -L $(printf '%q ' "$root" -0 "$folder/python" "$interpreter") "\$@"
END
chmod +x "$folder/python"
echo "$folder/python"
