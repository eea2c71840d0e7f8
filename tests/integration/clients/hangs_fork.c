/* A child that blocks after its parent has used CUDA. With STAND_IN, the call that it blocks in. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef STAND_IN
cudaError_t cudaDeviceSynchronize(void)
{
    static int calls;
    if (calls++)
        pause();
    return cudaSuccess;
}
#else
/* Passes on the first line that the child logs, and ends it. */
int main(void)
{
    int ends[2];
    char line[8192] = "";
    cudaDeviceSynchronize();
    if (pipe(ends) != 0)
        return 1;
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        alarm(60);
        return cudaDeviceSynchronize();
    }
    close(ends[1]);
    fputs(fgets(line, sizeof line, fdopen(ends[0], "r")) ? line : "nothing", stdout);
    kill(child, SIGKILL);
    return wait(NULL) != child;
}
#endif
