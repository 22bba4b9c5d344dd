/* Work-group and sub-group collectives for OpenCL C kernels. */
