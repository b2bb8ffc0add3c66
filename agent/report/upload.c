#include "report/upload.h"

#include "base/clock.h"
#include "base/warning.h"
#include "collect/naming.h"
#include "collect/overhead.h"
#include "report/collector.h"
#include "sent.h"

void upload_add_span(struct batch *batch, uint64_t start_ns, uint64_t duration_ns)
{
    if (!batch->duration_ns) {
        batch->start_unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - start_ns);
        batch->boot_date_ms = boot_date_ms();
    }
    batch->duration_ns += duration_ns;
}

static void warn_about(const struct batch *batch, const struct settings *settings)
{
    if (settings->mode == MODE_CALLS && !batch->has_counts)
        warning_post(WARNING_NO_HOOKS,
                     "no call has been recorded. Compile with -finstrument-functions or use "
                     "EMBER_SCOPE, or leave EMBERLINE_MODE at auto");
    if (batch->health.truncated_calls || batch->has_cut_paths)
        warning_post(
            WARNING_TRUNCATED,
            "some call paths did not fit in %zu MiB and are counted under [truncated]. To keep them, "
            "raise EMBERLINE_MEMORY or instrument fewer functions",
            settings->memory_bytes / MIB);
}

bool upload_queue_batch(struct collector *collector, struct batch *batch, const struct origin *origin,
                        struct process *process)
{
    batch_attribute_time(batch);
    live_allocations_count(batch);
    if (!batch_finish(batch, process_locate, process) || !naming_name_frames(batch))
        return false;
    overhead_review(batch);
    warn_about(batch, origin->settings);
    batch->health.lost_uploads = upload_queue_count_lost(&collector->queue, collector->config);
    batch->health.run = origin->settings->run.id;

    struct upload *upload = encode_batch(batch, origin);
    if (!upload)
        return false;
    if (origin->process)
        upload->audience = probes_audience(origin->settings, &collector->modules, origin->program);
    upload_queue_add(&collector->queue, upload);
    collector->queue.refused = 0;
    if (collector->after_upload)
        collector->after_upload(collector);
    return true;
}
