-- Who studies and who works on each course, with a row for each of their groups. A tutor sees only
-- the students whom Moodle shows them: `only_groups` marks one who is held to their own groups.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
-- A person may have several enrolments, and has left when the last of them has stopped.
enrolments AS (
    SELECT c.id AS course, ue.userid, ue.timestart,
           -- A start may be backdated. Restoring a finished course makes its enrolments anew.
           CASE WHEN ue.timestart > 0 AND c.enddate BETWEEN 1 AND ue.timecreated THEN ue.timestart
                ELSE GREATEST(ue.timestart, ue.timecreated) END AS began,
           -- A site may suspend enrolments as they run out.
           CASE WHEN ue.status <> 0 AND ue.timeend NOT BETWEEN 1 AND ue.timemodified
                THEN GREATEST(ue.timemodified, ue.timecreated)
                WHEN ue.status <> 0 OR ue.timeend BETWEEN 1 AND c.clock THEN ue.timeend
                WHEN e.status <> 0 THEN e.timemodified
                WHEN u.suspended = 1 THEN u.timemodified END AS stopped,
           -- To stop with the course, or to run out in its last week, is no withdrawal.
           CASE WHEN ue.status <> 0 AND ue.timeend NOT BETWEEN 1 AND ue.timemodified THEN c.enddate
                ELSE c.enddate - 7 * 86400 END AS finish
    FROM courses c
    JOIN mdl_enrol e ON e.courseid = c.id
    JOIN mdl_user_enrolments ue ON ue.enrolid = e.id
    JOIN mdl_user u ON u.id = ue.userid AND u.deleted = 0
),
-- A site may have its own student roles, which it lists as graded.
roles AS (
    SELECT r.id, CASE WHEN r.archetype IN ('teacher', 'editingteacher') THEN 'teacher'
                      WHEN r.archetype = 'manager' THEN 'manager'
                      WHEN r.archetype = 'student' OR EXISTS (
                          SELECT 1 FROM mdl_config WHERE name = 'gradebookroles'
                          AND CONCAT(',', value, ',') LIKE CONCAT('%,', r.id, ',%')
                      ) THEN 'student' END AS kind
    FROM mdl_role r
),
places AS (
    SELECT n.course, n.userid, MIN(n.began) AS began,
           CASE WHEN COUNT(n.stopped) = COUNT(*) THEN MAX(n.stopped) END AS stopped,
           MIN(CASE WHEN n.stopped < n.finish OR (n.stopped IS NOT NULL AND c.enddate = 0)
                    THEN 1 ELSE 0 END) AS has_withdrawn,
           MAX(CASE WHEN n.stopped IS NULL AND n.timestart <= c.clock THEN 1 ELSE 0 END) AS may_enter
    FROM enrolments n JOIN courses c ON c.id = n.course
    GROUP BY n.course, n.userid
),
-- Roles and permissions may be given in the course, in a category above it, or on the whole site.
contexts AS (
    SELECT c.id AS course, x.id, x.depth, x.contextlevel
    FROM courses c JOIN mdl_context x ON x.contextlevel = 50 AND x.instanceid = c.id
    UNION ALL
    SELECT c.id, above.id, above.depth, above.contextlevel
    FROM courses c JOIN mdl_context x ON x.contextlevel = 50 AND x.instanceid = c.id
    JOIN mdl_context above
      ON above.contextlevel IN (10, 40) AND x.path LIKE CONCAT(above.path, '/%')
),
members AS (
    SELECT p.*, held.teaches,
           CASE WHEN held.works = 1 THEN 0
                WHEN held.studies = 1 THEN 1
                -- Some enrolment methods take a student's role away as they suspend them.
                WHEN held.works IS NULL AND p.stopped IS NOT NULL AND EXISTS (
                    SELECT 1 FROM mdl_grade_grades gg JOIN mdl_grade_items gi ON gi.id = gg.itemid
                    WHERE gi.courseid = p.course AND gg.userid = p.userid
                ) THEN 1 ELSE 0 END AS studies
    FROM places p
    LEFT JOIN (
        SELECT x.instanceid AS course, ra.userid,
               MAX(CASE WHEN r.kind = 'student' THEN 1 ELSE 0 END) AS studies,
               MAX(CASE WHEN r.kind = 'teacher' THEN 1 ELSE 0 END) AS teaches,
               MAX(CASE WHEN r.kind IN ('teacher', 'manager') THEN 1 ELSE 0 END) AS works
        FROM courses c
        JOIN mdl_context x ON x.contextlevel = 50 AND x.instanceid = c.id
        JOIN mdl_role_assignments ra ON ra.contextid = x.id
        JOIN roles r ON r.id = ra.roleid
        GROUP BY x.instanceid, ra.userid
    ) held ON held.course = p.course AND held.userid = p.userid
),
-- For each role, the permission nearest to the course counts. A prohibition (-1000) beats all.
permissions AS (
    SELECT m.course, m.userid, rc.capability, rc.permission,
           RANK() OVER (PARTITION BY m.course, m.userid, rc.roleid, rc.capability
                        ORDER BY defined.depth DESC) AS nearness
    FROM members m
    JOIN contexts given ON given.course = m.course
    JOIN mdl_role_assignments ra ON ra.contextid = given.id AND ra.userid = m.userid
    JOIN contexts defined ON defined.course = m.course
    JOIN mdl_role_capabilities rc ON rc.contextid = defined.id AND rc.roleid = ra.roleid
    WHERE m.teaches = 1 AND m.may_enter = 1 AND rc.permission <> 0
      AND rc.capability IN ('moodle/grade:viewall', 'moodle/site:accessallgroups')
),
tutors AS (
    SELECT allowed.course, allowed.userid,
           MAX(CASE WHEN c.groupmode <> 1 OR allowed.capability = 'moodle/site:accessallgroups'
                    THEN 1 ELSE 0 END) AS sees_all
    FROM (
        SELECT course, userid, capability FROM permissions
        GROUP BY course, userid, capability
        HAVING MIN(permission) > -1000 AND MAX(CASE WHEN nearness = 1 THEN permission END) = 1
    ) allowed
    JOIN courses c ON c.id = allowed.course
    GROUP BY allowed.course, allowed.userid
    HAVING MAX(CASE WHEN allowed.capability = 'moodle/grade:viewall' THEN 1 ELSE 0 END) = 1
),
-- A semicolon or a bar would make a list of a name.
memberships AS (
    SELECT c.id AS course, gm.userid,
           REPLACE(REPLACE(g.name, ';', ','), '|', '/') AS name,
           CASE WHEN c.defaultgroupingid = 0 OR EXISTS (
               SELECT 1 FROM mdl_groupings_groups
               WHERE groupingid = c.defaultgroupingid AND groupid = g.id
           ) THEN 1 ELSE 0 END AS gives_sight
    FROM courses c
    JOIN mdl_groups g ON g.courseid = c.id
    JOIN mdl_groups_members gm ON gm.groupid = g.id
)
SELECT m.course, u.id AS student, u.firstname AS first_name, u.lastname AS last_name, u.email,
       CASE WHEN m.studies = 1 THEN 'student' WHEN t.userid IS NOT NULL THEN 'tutor'
            ELSE 'staff' END AS role,
       m.began AS enrolled,
       CASE WHEN m.has_withdrawn = 1 THEN 'withdrawn' ELSE 'active' END AS status,
       CASE WHEN m.has_withdrawn = 1 THEN m.stopped END AS withdrawn,
       own.name AS group_name,
       CASE WHEN t.sees_all = 0 THEN 'yes' ELSE 'no' END AS only_groups
FROM members m
JOIN mdl_user u ON u.id = m.userid
LEFT JOIN tutors t ON t.course = m.course AND t.userid = m.userid
LEFT JOIN memberships own ON own.course = m.course AND own.userid = m.userid
                         AND (m.studies = 1 OR (t.sees_all = 0 AND own.gives_sight = 1))
UNION ALL
-- Managers and administrators visit courses without enrolling, and their clicks are in the log.
SELECT c.id, visit.userid, NULL, NULL, NULL, 'staff', NULL, 'active', NULL, NULL, NULL
FROM courses c
JOIN mdl_user_lastaccess visit ON visit.courseid = c.id
WHERE NOT EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
                  WHERE e.courseid = c.id AND ue.userid = visit.userid)
  AND (EXISTS (SELECT 1 FROM mdl_config WHERE name = 'siteadmins'
               AND CONCAT(',', value, ',') LIKE CONCAT('%,', visit.userid, ',%'))
       OR EXISTS (SELECT 1 FROM contexts x
                  JOIN mdl_role_assignments ra ON ra.contextid = x.id
                  JOIN mdl_role r ON r.id = ra.roleid AND r.archetype <> 'student'
                  WHERE x.course = c.id AND ra.userid = visit.userid));
