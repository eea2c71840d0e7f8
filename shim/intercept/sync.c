/* Through the driver, so that the runtime's last error stays the program's own. */
#include "intercept/sync.h"

#include "facts/driver.h"
#include "intercept/failure.h"
#include "intercept/process.h"
#include "record/launches.h"

static int wait_for_device(cg_word stream)
{
    int (*is_capturing)(void *, int *) =
        (int (*)(void *, int *))cg_driver_function("cuStreamIsCapturing");
    int (*synchronize)(void) = (int (*)(void))cg_driver_function("cuCtxSynchronize");
    /* A wait would spoil any capture: one that we saw begin, or one on this stream that we did not.
     */
    if (!is_capturing || !synchronize || cg_is_capturing())
        return 0;
    int capturing = 0, status = is_capturing((void *)stream, &capturing);
    if (status || capturing)
        return status;
    uint64_t launches = cg_launch_count;
    status = synchronize();
    if (status == 0)
        cg_note_device_done(launches);
    return status;
}

void cg_sync(const struct cg_frame *frame, bool launched)
{
    int status = cg_is_forked() ? 0 : wait_for_device(cg_stream_of(frame->function, frame->words));
    if (cg_classify(cg_driver_stand_in(), status) == CG_STATUS_FAULT)
        cg_on_found_fault(frame, status, launched);
}
