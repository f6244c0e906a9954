<?php
// Queues again the events that logstore_xapi could not deliver, which it never does by itself.
// Usage, from cron and as the web server's user: php resend.php /path/to/moodle/config.php

define('CLI_SCRIPT', true);
if (!is_file($argv[1] ?? '')) {
    fwrite(STDERR, "Usage: php resend.php /path/to/moodle/config.php\n");
    exit(2);
}
require($argv[1]);

// One batch at a time, so that a long outage costs little memory.
$batch = get_config('logstore_xapi', 'maxbatchsizeforfailed');
// 0 is a failed connection. Other codes are the event's own fault, and would only fail again.
$retriable = 'errortype IN (0, 401, 403, 404, 408, 413, 429) OR errortype BETWEEN 500 AND 599';
$failed = $DB->get_records_select('logstore_xapi_failed_log', $retriable, [], 'id', 'id', 0, $batch);
if ($failed) {
    (new \logstore_xapi\log\moveback(array_keys($failed)))->execute();
}
