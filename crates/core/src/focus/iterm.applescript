on run {wanted}
  tell application "iTerm2"
    repeat with w in windows
      repeat with t in tabs of w
        repeat with s in sessions of t
          if id of s is wanted then
            select w
            select t
            select s
            return activate
          end if
        end repeat
      end repeat
    end repeat
  end tell
  error "no such session"
end run
