-- Past activity, for a start in mid-term. It leaves out addresses and free text.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
)
SELECT l.id, l.eventname, l.edulevel, l.contextlevel, l.contextinstanceid, l.objectid, l.userid,
       l.courseid, l.relateduserid, l.realuserid, l.anonymous, l.origin, l.timecreated
FROM mdl_logstore_standard_log l
JOIN courses c ON c.id = l.courseid;
