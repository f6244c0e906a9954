-- Past activity, for a start in mid-term. It leaves out addresses and free text.
SELECT l.id, l.eventname, l.edulevel, l.contextlevel, l.contextinstanceid, l.objectid, l.userid,
       l.courseid, l.relateduserid, l.realuserid, l.anonymous, l.origin, l.timecreated
FROM mdl_logstore_standard_log l
JOIN mdl_course c ON c.id = l.courseid
WHERE c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400);
