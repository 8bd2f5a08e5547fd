/* Finding OpenCL's functions. */
#include "runtime/opencl.h"

#include "base/system.h"

#define LOADER                                                                            \
    CT_PER_SYSTEM("libOpenCL.so.1", "/System/Library/Frameworks/OpenCL.framework/OpenCL", \
                  "OpenCL.dll")

#define LINUX_ADVICE                                                      \
    "Install it, and a driver. This one runs on any CPU:\n"               \
    "  Debian, Ubuntu:  apt install ocl-icd-libopencl1 pocl-opencl-icd\n" \
    "  Fedora:          dnf install ocl-icd pocl\n"                       \
    "  Arch:            pacman -S ocl-icd pocl\n"                         \
    "  conda:           conda install -c conda-forge ocl-icd pocl"
#define WINDOWS_ADVICE                                                            \
    "It comes with the graphics driver from Intel, AMD or NVIDIA: install that. " \
    "With no GPU, install Intel's CPU Runtime for OpenCL Applications."

const char ct_opencl_loader_advice[] =
    "The OpenCL loader, " LOADER ", is missing or older than OpenCL 1.2. " CT_PER_SYSTEM(
        LINUX_ADVICE, "It should be part of macOS.", WINDOWS_ADVICE);

ct_opencl_table ct_opencl;

bool ct_opencl_load(void) {
    static bool loaded;
    if (loaded)
        return true;
    void *library = ct_library_open(LOADER);
    int missing = 0;
#define FIND(name) missing += !((name) = ct_library_find(library, #name));
    CT_OPENCL_FUNCTIONS(FIND)
    loaded = !missing;
    return loaded;
}
