# Sourced by ./run: which OpenCL driver each of this machine's GPUs still needs, on Linux.
# shellcheck shell=bash

# The makers of the GPUs that can be opened. A container may see others, in /sys alone. The tests
# set $gpu_root to a folder that stands for the machine.
gpu_makers() {
    local node
    for node in "${gpu_root:-}"/dev/dri/renderD*; do
        case $(cat "${gpu_root:-}/sys/class/drm/${node##*/}/device/vendor" 2>/dev/null) in
        0x8086) echo Intel ;;
        0x1002) echo AMD ;;
        0x10de) echo NVIDIA ;;
        esac
    done
    [[ ! -e ${gpu_root:-}/dev/nvidiactl ]] || echo NVIDIA
}

is_registered() { grep -qsE "$1" "${gpu_root:-}"/etc/OpenCL/vendors/*.icd; }

# Whether apt's "Installed" or "Candidate" ($1) version of the package $2 is at least $3.
apt_has() {
    local version
    version=$(LC_ALL=C apt-cache policy "$2" 2>/dev/null | awk -v key="$1:" '$1 == key {print $2}')
    [[ $version == [0-9]* ]] && dpkg --compare-versions "$version" ge "$3"
}

# Print the packages that would give these GPUs a driver, and say what apt cannot install.
missing_gpu_drivers() {
    [[ -z ${OCL_ICD_VENDORS:-}${OCL_ICD_FILENAMES:-} ]] || return 0 # the user has chosen
    local maker
    for maker in $(gpu_makers | sort -u); do
        case $maker in
        Intel)
            ! is_registered igdrcl || continue
            apt_has Candidate intel-opencl-icd 0 && echo intel-opencl-icd && continue
            say "The Intel GPU needs Intel's OpenCL driver, which apt does not offer here:" \
                "https://github.com/intel/compute-runtime/releases has packages"
            ;;
        AMD)
            ! is_registered amdocl && ! apt_has Installed mesa-opencl-icd 26.1 || continue
            apt_has Candidate mesa-opencl-icd 26.1 && echo mesa-opencl-icd && continue
            say "The AMD GPU needs ROCm's OpenCL runtime, or Mesa 26.1 or later. On Debian 13:" \
                "apt install -t trixie-backports mesa-opencl-icd"
            ;;
        NVIDIA)
            has_library libnvidia-opencl.so.1 ||
                say "The NVIDIA GPU needs the OpenCL part of NVIDIA's own driver, in the same" \
                    "version. On Debian: apt install nvidia-opencl-icd"
            ;;
        esac
    done
}

# Mesa shows no GPU until it is told to.
enable_mesa() {
    [[ -z ${RUSTICL_ENABLE:-} && $(gpu_makers) == *AMD* ]] && ! is_registered amdocl &&
        apt_has Installed mesa-opencl-icd 26.1 || return 0
    say "Setting RUSTICL_ENABLE=radeonsi, for this run only"
    export RUSTICL_ENABLE=radeonsi
}
