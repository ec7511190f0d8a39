on run {wanted}
  tell application "Terminal"
    repeat with w in windows
      repeat with t in tabs of w
        if tty of t is wanted then
          set selected of t to true
          set index of w to 1
          return activate
        end if
      end repeat
    end repeat
  end tell
  error "no such tab"
end run
