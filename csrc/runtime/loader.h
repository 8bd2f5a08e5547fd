/* The OpenCL loader is opened at run time, so that cltensor can be built and imported without one.
 * Each function's own name stands for a pointer to it, and a new function needs a line in each of
 * the two lists. Only opencl.h includes this file. */
#pragma once

/* Whether every function was found. A failure is not final: the next call looks again. */
bool ct_opencl_load(void);

/* What to install, if that fails. */
extern const char ct_opencl_loader_advice[];

// clang-format off
#define CT_OPENCL_FUNCTIONS(X) \
    X(clBuildProgram) \
    X(clCreateBuffer) \
    X(clCreateCommandQueue) \
    X(clCreateContext) \
    X(clCreateKernel) \
    X(clCreateProgramWithBinary) \
    X(clCreateProgramWithSource) \
    X(clEnqueueBarrierWithWaitList) \
    X(clEnqueueCopyBuffer) \
    X(clEnqueueMapBuffer) \
    X(clEnqueueMarkerWithWaitList) \
    X(clEnqueueNDRangeKernel) \
    X(clEnqueueReadBuffer) \
    X(clEnqueueUnmapMemObject) \
    X(clEnqueueWriteBuffer) \
    X(clFinish) \
    X(clFlush) \
    X(clGetCommandQueueInfo) \
    X(clGetDeviceIDs) \
    X(clGetDeviceInfo) \
    X(clGetEventInfo) \
    X(clGetEventProfilingInfo) \
    X(clGetKernelArgInfo) \
    X(clGetKernelInfo) \
    X(clGetKernelWorkGroupInfo) \
    X(clGetMemObjectInfo) \
    X(clGetPlatformIDs) \
    X(clGetPlatformInfo) \
    X(clGetProgramBuildInfo) \
    X(clGetProgramInfo) \
    X(clReleaseCommandQueue) \
    X(clReleaseContext) \
    X(clReleaseEvent) \
    X(clReleaseKernel) \
    X(clReleaseMemObject) \
    X(clReleaseProgram) \
    X(clRetainCommandQueue) \
    X(clRetainContext) \
    X(clRetainMemObject) \
    X(clSetEventCallback) \
    X(clSetKernelArg) \
    X(clSetMemObjectDestructorCallback) \
    X(clWaitForEvents)
// clang-format on

#define CT_OPENCL_POINTER(name) __typeof__(name) *(name);
typedef struct {
    CT_OPENCL_FUNCTIONS(CT_OPENCL_POINTER)
} ct_opencl_table;

extern ct_opencl_table ct_opencl;

#define clBuildProgram ct_opencl.clBuildProgram
#define clCreateBuffer ct_opencl.clCreateBuffer
#define clCreateCommandQueue ct_opencl.clCreateCommandQueue
#define clCreateContext ct_opencl.clCreateContext
#define clCreateKernel ct_opencl.clCreateKernel
#define clCreateProgramWithBinary ct_opencl.clCreateProgramWithBinary
#define clCreateProgramWithSource ct_opencl.clCreateProgramWithSource
#define clEnqueueBarrierWithWaitList ct_opencl.clEnqueueBarrierWithWaitList
#define clEnqueueCopyBuffer ct_opencl.clEnqueueCopyBuffer
#define clEnqueueMapBuffer ct_opencl.clEnqueueMapBuffer
#define clEnqueueMarkerWithWaitList ct_opencl.clEnqueueMarkerWithWaitList
#define clEnqueueNDRangeKernel ct_opencl.clEnqueueNDRangeKernel
#define clEnqueueReadBuffer ct_opencl.clEnqueueReadBuffer
#define clEnqueueUnmapMemObject ct_opencl.clEnqueueUnmapMemObject
#define clEnqueueWriteBuffer ct_opencl.clEnqueueWriteBuffer
#define clFinish ct_opencl.clFinish
#define clFlush ct_opencl.clFlush
#define clGetCommandQueueInfo ct_opencl.clGetCommandQueueInfo
#define clGetDeviceIDs ct_opencl.clGetDeviceIDs
#define clGetDeviceInfo ct_opencl.clGetDeviceInfo
#define clGetEventInfo ct_opencl.clGetEventInfo
#define clGetEventProfilingInfo ct_opencl.clGetEventProfilingInfo
#define clGetKernelArgInfo ct_opencl.clGetKernelArgInfo
#define clGetKernelInfo ct_opencl.clGetKernelInfo
#define clGetKernelWorkGroupInfo ct_opencl.clGetKernelWorkGroupInfo
#define clGetMemObjectInfo ct_opencl.clGetMemObjectInfo
#define clGetPlatformIDs ct_opencl.clGetPlatformIDs
#define clGetPlatformInfo ct_opencl.clGetPlatformInfo
#define clGetProgramBuildInfo ct_opencl.clGetProgramBuildInfo
#define clGetProgramInfo ct_opencl.clGetProgramInfo
#define clReleaseCommandQueue ct_opencl.clReleaseCommandQueue
#define clReleaseContext ct_opencl.clReleaseContext
#define clReleaseEvent ct_opencl.clReleaseEvent
#define clReleaseKernel ct_opencl.clReleaseKernel
#define clReleaseMemObject ct_opencl.clReleaseMemObject
#define clReleaseProgram ct_opencl.clReleaseProgram
#define clRetainCommandQueue ct_opencl.clRetainCommandQueue
#define clRetainContext ct_opencl.clRetainContext
#define clRetainMemObject ct_opencl.clRetainMemObject
#define clSetEventCallback ct_opencl.clSetEventCallback
#define clSetKernelArg ct_opencl.clSetKernelArg
#define clSetMemObjectDestructorCallback ct_opencl.clSetMemObjectDestructorCallback
#define clWaitForEvents ct_opencl.clWaitForEvents
