# Sourced by ./run: build the wheels for Linux and for Windows, on Linux, into dist/.

MINGW=x86_64-w64-mingw32-gcc

# The Debian names of what building for the systems $@ lacks.
missing_wheel_packages() {
    [[ " $* " != *" windows "* ]] || has $MINGW || echo gcc-mingw-w64-x86-64-win32
}

# Build one wheel into the folder $1. What an earlier build staged would be packed too.
build_wheel() {
    rm -rf build/lib.* build/windows/lib.*
    "$python" -m pip wheel -q --no-build-isolation --no-deps --wheel-dir "$1" .
}

# The wheel needs the C library of this machine or a later one; auditwheel puts that in its name.
linux_wheel() {
    rm -rf build/unaudited
    # Python's own command may add a search path that means nothing on another machine.
    LDSHARED="${CC:-cc} -shared -s" build_wheel build/unaudited
    PATH=$VENV/bin:$PATH "$python" -m auditwheel repair --wheel-dir dist build/unaudited/*.whl
}

# Make $1 a Python for Windows that has NumPy. Only headers and python3.dll are read from it.
install_windows_python() {
    if [[ ! -f $1/include/Python.h ]]; then
        local conda
        if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
            say "Set WINDOWS_PYTHON to a copy of a Python for Windows, or install micromamba"
            exit 1
        fi
        say "Installing a Python for Windows in $1"
        CONDA_SUBDIR=win-64 "$conda" create -qy -p "$1" -c conda-forge python=3.11
    fi
    [[ -d $1/Lib/site-packages/numpy ]] ||
        "$python" -m pip install -q --target "$1/Lib/site-packages" --platform win_amd64 \
            --only-binary=:all: numpy
}

windows_wheel() {
    local folder headers=build/windows/include
    folder=$(realpath -m "${WINDOWS_PYTHON:-build/windows/python}")
    install_windows_python "$folder"
    # OpenCL's headers suit any system, but the others beside them do not.
    mkdir -p $headers
    ln -sfn /usr/include/CL $headers/CL
    CC=$MINGW CFLAGS="-isystem $headers" CLTENSOR_WINDOWS_PYTHON=$folder build_wheel dist
}
