-- Assignments and quizzes, by course module id, as the feed and the log name them.
-- Work that is hidden, restricted, offline or handed in by a team is never counted as missed.
SELECT c.id AS course, cm.id AS assessment, w.name AS title, NULLIF(w.due, 0) AS due,
       CASE WHEN w.grade > 0 THEN w.grade ELSE 1 END AS weight,
       CASE WHEN w.grade > 0 THEN w.grade END AS out_of,
       CASE WHEN cm.visible = 0 OR cm.deletioninprogress = 1 OR cm.availability LIKE '%"type"%'
            THEN 1 ELSE 0 END AS optional,
       w.offline
FROM (
    SELECT 'assign' AS kind, a.id, a.name, a.duedate AS due, a.grade,
           CASE WHEN a.nosubmissions = 1 OR a.teamsubmission = 1 THEN 1 ELSE 0 END AS offline
    FROM mdl_assign a
    UNION ALL
    SELECT 'quiz', q.id, q.name, q.timeclose, q.grade, 0 FROM mdl_quiz q
) w
JOIN mdl_modules m ON m.name = w.kind
JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = w.id
JOIN mdl_course c ON c.id = cm.course
WHERE c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400);
