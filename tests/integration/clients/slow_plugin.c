/* A plug-in whose constructor waits for its host, with the loader's lock held. */
void wait_for_host(void);

__attribute__((constructor)) static void start(void)
{
    wait_for_host();
}
