INSERT INTO handled (body) SELECT body FROM sb.receive('bench', mode => 'receive_and_delete');
